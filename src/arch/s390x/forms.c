/* The opcodes, in the order of appendix C of the Principles of Operation. */
#include "arch/s390x/forms.h"

#define DOES(action)                                                                               \
    {                                                                                              \
        S390X_##action                                                                             \
    }
#define AT(action, size, mode)                                                                     \
    {                                                                                              \
        S390X_##action, (size), S390X_##mode                                                       \
    }
#define WITH(action, size)                                                                         \
    {                                                                                              \
        S390X_##action, (size)                                                                     \
    }

// clang-format off
static const struct s390x_form one_byte[256] = {
    [0x00] = DOES(TRAP),
    [0x04] = DOES(NOTHING), [0x05] = DOES(BRANCH_AND_SAVE), [0x07] = DOES(BRANCH),
    [0x0a] = WITH(FIXED, 1 << 2), [0x0d] = DOES(BRANCH_AND_SAVE), [0x0e ... 0x0f] = DOES(PAIRS),
    [0x10 ... 0x14] = DOES(R1), [0x15] = DOES(NOTHING), [0x16 ... 0x18] = DOES(R1),
    [0x19] = DOES(NOTHING), [0x1a ... 0x1b] = DOES(R1), [0x1c ... 0x1d] = DOES(R1_PAIR),
    [0x1e ... 0x1f] = DOES(R1), [0x28] = DOES(COPY_FLOAT), [0x38] = DOES(F1),
    [0x40] = AT(STORE, 2, INDEXED), [0x41] = AT(TAKE_ADDRESS, 0, INDEXED),
    [0x42] = AT(STORE, 1, INDEXED), [0x43] = DOES(R1), [0x44] = AT(EXECUTE, 0, INDEXED),
    [0x47] = AT(BRANCH, 0, INDEXED), [0x48] = DOES(R1), [0x49] = DOES(NOTHING),
    [0x4a ... 0x4c] = DOES(R1), [0x4d] = AT(BRANCH_AND_SAVE, 0, INDEXED),
    [0x4e] = AT(OVERWRITE, 8, INDEXED), [0x4f] = DOES(R1), [0x50] = AT(STORE, 4, INDEXED),
    [0x54] = DOES(R1), [0x55] = DOES(NOTHING), [0x56 ... 0x58] = DOES(R1), [0x59] = DOES(NOTHING),
    [0x5a ... 0x5b] = DOES(R1), [0x5c ... 0x5d] = DOES(R1_PAIR), [0x5e ... 0x5f] = DOES(R1),
    [0x60] = AT(STORE_FLOAT, 8, INDEXED), [0x68] = AT(LOAD_FLOAT, 8, INDEXED),
    [0x70] = AT(STORE_FLOAT, 4, INDEXED), [0x71] = DOES(R1), [0x78] = DOES(F1),
    [0x84 ... 0x85] = AT(COUNT_AND_BRANCH, 0, RELATIVE), [0x88 ... 0x8b] = DOES(R1),
    [0x8c ... 0x8f] = DOES(R1_PAIR), [0x90] = AT(STORE_MANY, 4, BASED), [0x91] = DOES(NOTHING),
    [0x92 ... 0x94] = AT(OVERWRITE, 1, BASED), [0x95] = DOES(NOTHING),
    [0x96 ... 0x97] = AT(OVERWRITE, 1, BASED), [0x98] = DOES(R1_TO_R3), [0x9a] = DOES(NOTHING),
    [0x9b] = AT(STORE_MANY, 4, BASED), [0xa8 ... 0xa9] = DOES(PAIRS), [0xba] = AT(SWAP, 4, BASED),
    [0xbb] = AT(SWAP_PAIR, 8, BASED), [0xbd] = DOES(NOTHING), [0xbe] = AT(OVERWRITE, 1, BASED),
    [0xbf] = DOES(R1), [0xc5] = DOES(NOTHING), [0xc7] = DOES(NOTHING),
    [0xd0] = WITH(FIXED, 1 << 1 | 1 << 2), [0xd1 ... 0xd4] = AT(OVERWRITE_STRING, 0, BASED),
    [0xd5] = DOES(NOTHING), [0xd6 ... 0xd7] = AT(OVERWRITE_STRING, 0, BASED),
    [0xdc] = AT(OVERWRITE_STRING, 0, BASED), [0xdd] = WITH(FIXED, 1 << 1 | 1 << 2),
    [0xe8] = AT(OVERWRITE_STRING, 0, BASED),
};

static const struct s390x_form after_01[256] = {
    [0x0a] = DOES(CONVERT_FLOAT),
};

static const struct s390x_form after_a5[16] = {
    [0x00 ... 0x06] = DOES(R1), [0x07] = WITH(MASK, 2), [0x08 ... 0x0d] = DOES(R1),
    [0x0e] = WITH(SET_SHIFTED, 2), [0x0f] = WITH(SET_UNSIGNED, 2),
};

static const struct s390x_form after_a7[16] = {
    [0x00 ... 0x03] = DOES(NOTHING), [0x04] = AT(BRANCH, 0, RELATIVE),
    [0x05] = AT(BRANCH_AND_SAVE, 0, RELATIVE), [0x06 ... 0x07] = AT(COUNT_AND_BRANCH, 0, RELATIVE),
    [0x08] = DOES(R1), [0x09] = WITH(SET, 2), [0x0a] = DOES(R1), [0x0b] = WITH(ADD_IMMEDIATE, 2),
    [0x0c ... 0x0d] = DOES(R1), [0x0e ... 0x0f] = DOES(NOTHING),
};

static const struct s390x_form after_b2[256] = {
    [0x05] = AT(OVERWRITE, 8, BASED), [0x22] = DOES(R1), [0x41] = DOES(R1_R2_PAIR),
    [0x4e] = DOES(NOTHING), [0x4f] = DOES(R1), [0x52] = DOES(R1), [0x55] = DOES(R1_R2),
    [0x57] = DOES(PAIRS), [0x5d ... 0x5e] = DOES(R1_R2), [0x78] = AT(OVERWRITE, 16, BASED),
    [0x7c] = AT(OVERWRITE, 8, BASED), [0x99] = DOES(NOTHING), [0x9c] = AT(OVERWRITE, 4, BASED),
    [0x9d] = DOES(NOTHING), [0xa5] = DOES(R1_PAIR), [0xa6 ... 0xa7] = DOES(PAIRS),
    [0xb0] = WITH(FIXED, 1), [0xb8 ... 0xb9] = DOES(NOTHING), [0xbd] = DOES(NOTHING),
    [0xe8] = DOES(NOTHING), [0xec] = DOES(R1), [0xf8] = DOES(NOTHING), [0xfa] = DOES(NOTHING),
    [0xfc] = DOES(NOTHING),
};

static const struct s390x_form after_b3[256] = {
    [0x00 ... 0x04] = DOES(F1), [0x05 ... 0x07] = DOES(F1_PAIR), [0x08 ... 0x09] = DOES(NOTHING),
    [0x0a ... 0x0d] = DOES(F1), [0x0e ... 0x0f] = DOES(F_APART), [0x10 ... 0x15] = DOES(F1),
    [0x16] = DOES(F1_PAIR), [0x17] = DOES(F1), [0x18 ... 0x19] = DOES(NOTHING),
    [0x1a ... 0x1d] = DOES(F1), [0x1e ... 0x1f] = DOES(F_APART), [0x24] = DOES(F1),
    [0x40 ... 0x43] = DOES(F1_PAIR), [0x44] = DOES(F1), [0x45 ... 0x47] = DOES(F1_PAIR),
    [0x48 ... 0x49] = DOES(NOTHING), [0x4a ... 0x4d] = DOES(F1_PAIR), [0x53] = DOES(F1_F3),
    [0x57] = DOES(F1), [0x5b] = DOES(F1_F3), [0x5f] = DOES(F1), [0x65] = DOES(F1_PAIR),
    [0x70 ... 0x75] = DOES(F1), [0x76] = DOES(F1_PAIR), [0x84 ... 0x85] = DOES(NOTHING),
    [0x8c] = DOES(R1), [0x90 ... 0x91] = DOES(F1), [0x92] = DOES(F1_PAIR),
    [0x94 ... 0x95] = DOES(F1), [0x96] = DOES(F1_PAIR), [0x98 ... 0x9a] = DOES(R1),
    [0x9c ... 0x9e] = DOES(R1), [0xa0 ... 0xa1] = DOES(F1), [0xa2] = DOES(F1_PAIR),
    [0xa4 ... 0xa5] = DOES(F1), [0xa6] = DOES(F1_PAIR), [0xa8 ... 0xaa] = DOES(R1),
    [0xac ... 0xae] = DOES(R1), [0xc1] = DOES(TO_FLOAT), [0xcd] = DOES(FROM_FLOAT),
    [0xd0 ... 0xd7] = DOES(F1), [0xd8 ... 0xdf] = DOES(F1_PAIR), [0xe0] = DOES(NOTHING),
    [0xe1 ... 0xe3] = DOES(R1), [0xe4] = DOES(NOTHING), [0xe5] = DOES(R1), [0xe7] = DOES(R1),
    [0xe8] = DOES(NOTHING), [0xe9] = DOES(R1), [0xea ... 0xeb] = DOES(R1_PAIR),
    [0xec] = DOES(NOTHING), [0xed] = DOES(R1), [0xef] = DOES(R1), [0xf1 ... 0xf3] = DOES(F1),
    [0xf4] = DOES(NOTHING), [0xf5 ... 0xf7] = DOES(F1), [0xf9 ... 0xfb] = DOES(F1_PAIR),
    [0xfc] = DOES(NOTHING), [0xfd ... 0xff] = DOES(F1_PAIR),
};

static const struct s390x_form after_b9[256] = {
    [0x00 ... 0x01] = DOES(R1), [0x02] = WITH(COPY, 8), [0x03] = DOES(R1), [0x04] = WITH(COPY, 8),
    [0x06 ... 0x07] = DOES(R1), [0x08] = DOES(ADD), [0x09] = DOES(SUBTRACT), [0x0a] = DOES(ADD),
    [0x0b] = DOES(SUBTRACT), [0x0c] = DOES(R1), [0x0d] = DOES(R1_PAIR), [0x0f ... 0x13] = DOES(R1),
    [0x14] = WITH(COPY_SIGNED, 4), [0x16] = WITH(COPY, 4), [0x17 ... 0x1c] = DOES(R1),
    [0x1d] = DOES(R1_PAIR), [0x1e] = DOES(R2_PAIR), [0x1f] = DOES(R1),
    [0x20 ... 0x21] = DOES(COMPARE), [0x26 ... 0x27] = DOES(R1), [0x29] = DOES(ALL_PAIRS),
    [0x2a ... 0x2b] = DOES(PAIRS), [0x2c] = DOES(NOTHING), [0x2d] = DOES(ALL_PAIRS),
    [0x2e ... 0x2f] = DOES(PAIRS), [0x30 ... 0x31] = DOES(NOTHING), [0x38 ... 0x39] = DOES(PAIRS),
    [0x3a] = DOES(R2_PAIR), [0x3c] = DOES(PAIRS), [0x3e] = DOES(R2_PAIR), [0x3f] = DOES(PAIRS),
    [0x41 ... 0x43] = DOES(R1), [0x49 ... 0x4b] = DOES(R1), [0x51 ... 0x53] = DOES(F1),
    [0x59 ... 0x5b] = DOES(F1_PAIR), [0x60 ... 0x61] = DOES(NOTHING), [0x64 ... 0x67] = DOES(R1),
    [0x72 ... 0x73] = DOES(NOTHING), [0x74 ... 0x77] = DOES(R1), [0x80 ... 0x82] = DOES(R1),
    [0x83] = DOES(R1_PAIR), [0x84 ... 0x85] = DOES(R1), [0x86 ... 0x87] = DOES(R1_PAIR),
    [0x88 ... 0x89] = DOES(R1), [0x8d] = DOES(R1_R2), [0x90 ... 0x93] = DOES(R1_PAIR_R2),
    [0x94 ... 0x95] = DOES(R1), [0x96 ... 0x97] = DOES(R1_PAIR), [0x98 ... 0x99] = DOES(R1),
    [0xb0 ... 0xb3] = DOES(PAIRS), [0xbd] = DOES(R1_PAIR_R2), [0xbe] = DOES(R1_R2),
    [0xbf] = DOES(R1_PAIR_R2), [0xc0] = DOES(R1), [0xc8 ... 0xcb] = DOES(R1),
    [0xcd] = DOES(NOTHING), [0xcf] = DOES(NOTHING), [0xd8 ... 0xdb] = DOES(R1),
    [0xdd] = DOES(NOTHING), [0xdf] = DOES(NOTHING), [0xe0 ... 0xe7] = DOES(R1),
    [0xe8] = DOES(ADD_INTO), [0xe9] = DOES(SUBTRACT_INTO), [0xea] = DOES(ADD_INTO),
    [0xeb] = DOES(SUBTRACT_INTO), [0xec] = DOES(R1_PAIR), [0xed] = DOES(R1), [0xf0] = DOES(R1),
    [0xf2] = DOES(R1), [0xf4 ... 0xfb] = DOES(R1), [0xfd] = DOES(R1),
};

static const struct s390x_form after_c0[16] = {
    [0x00] = AT(TAKE_ADDRESS, 0, RELATIVE_LONG), [0x01] = WITH(SET, 4),
    [0x04] = AT(BRANCH, 0, RELATIVE_LONG), [0x05] = AT(BRANCH_AND_SAVE, 0, RELATIVE_LONG),
    [0x06 ... 0x0a] = DOES(R1), [0x0b] = WITH(MASK, 4), [0x0c ... 0x0e] = DOES(R1),
    [0x0f] = WITH(SET_UNSIGNED, 4),
};

static const struct s390x_form after_c2[16] = {
    [0x00 ... 0x01] = DOES(R1), [0x04] = WITH(SUBTRACT_UNSIGNED, 4), [0x05] = DOES(R1),
    [0x08] = WITH(ADD_IMMEDIATE, 4), [0x09] = DOES(R1), [0x0a] = WITH(ADD_UNSIGNED, 4),
    [0x0b] = DOES(R1), [0x0c ... 0x0f] = DOES(NOTHING),
};

static const struct s390x_form after_c4[16] = {
    [0x02] = AT(R1, 0, RELATIVE_LONG), [0x04 ... 0x06] = AT(R1, 0, RELATIVE_LONG),
    [0x07] = AT(STORE, 2, RELATIVE_LONG), [0x08] = AT(LOAD, 8, RELATIVE_LONG),
    [0x0b] = AT(STORE, 8, RELATIVE_LONG), [0x0c ... 0x0e] = AT(R1, 0, RELATIVE_LONG),
    [0x0f] = AT(STORE, 4, RELATIVE_LONG),
};

static const struct s390x_form after_c6[16] = {
    [0x00] = AT(EXECUTE, 0, RELATIVE_LONG), [0x02] = AT(NOTHING, 0, RELATIVE_LONG),
    [0x04 ... 0x08] = AT(NOTHING, 0, RELATIVE_LONG), [0x0a] = AT(NOTHING, 0, RELATIVE_LONG),
    [0x0c ... 0x0f] = AT(NOTHING, 0, RELATIVE_LONG),
};

static const struct s390x_form after_cc[16] = {
    [0x06] = AT(COUNT_AND_BRANCH, 0, RELATIVE_LONG), [0x08] = DOES(R1), [0x0a ... 0x0b] = DOES(R1),
    [0x0d] = DOES(NOTHING), [0x0f] = DOES(NOTHING),
};

static const struct s390x_form after_e3[256] = {
    [0x02] = AT(LOAD, 8, INDEXED_LONG), [0x04] = AT(LOAD, 8, INDEXED_LONG),
    [0x08] = AT(ADD_MEMORY, 8, INDEXED_LONG), [0x09 ... 0x0c] = DOES(R1), [0x0d] = DOES(R1_PAIR),
    [0x0f] = DOES(R1), [0x12] = DOES(R1), [0x14] = AT(LOAD_SIGNED, 4, INDEXED_LONG),
    [0x15] = AT(LOAD_SIGNED, 2, INDEXED_LONG), [0x16] = AT(LOAD, 4, INDEXED_LONG),
    [0x17] = DOES(R1), [0x18] = AT(ADD_MEMORY, 4, INDEXED_LONG), [0x19 ... 0x1c] = DOES(R1),
    [0x1d] = DOES(R1_PAIR), [0x1e ... 0x1f] = DOES(R1), [0x20 ... 0x21] = DOES(NOTHING),
    [0x24 ... 0x25] = AT(STORE, 8, INDEXED_LONG), [0x2a] = DOES(R1),
    [0x2f] = AT(OVERWRITE, 8, INDEXED_LONG), [0x30 ... 0x31] = DOES(NOTHING), [0x32] = DOES(R1),
    [0x34] = DOES(NOTHING), [0x36] = DOES(NOTHING), [0x38 ... 0x3c] = DOES(R1),
    [0x3e] = AT(OVERWRITE, 4, INDEXED_LONG), [0x3f] = AT(OVERWRITE, 2, INDEXED_LONG),
    [0x47] = AT(BRANCH_TO_LOADED, 8, INDEXED_LONG), [0x50] = AT(STORE, 4, INDEXED_LONG),
    [0x51] = DOES(R1), [0x53 ... 0x54] = DOES(R1), [0x55] = DOES(NOTHING),
    [0x56 ... 0x58] = DOES(R1), [0x59] = DOES(NOTHING), [0x5a ... 0x5b] = DOES(R1),
    [0x5c] = DOES(R1_PAIR), [0x5e ... 0x5f] = DOES(R1), [0x70] = AT(STORE, 2, INDEXED_LONG),
    [0x71] = AT(TAKE_ADDRESS, 0, INDEXED_LONG), [0x72] = AT(STORE, 1, INDEXED_LONG),
    [0x73] = DOES(R1), [0x76 ... 0x78] = DOES(R1), [0x79] = DOES(NOTHING),
    [0x7a ... 0x7c] = DOES(R1), [0x80 ... 0x83] = DOES(R1), [0x84] = DOES(R1_PAIR),
    [0x85] = DOES(R1), [0x86 ... 0x87] = DOES(R1_PAIR), [0x88 ... 0x89] = DOES(R1),
    [0x8e] = AT(OVERWRITE, 16, INDEXED_LONG), [0x8f] = DOES(R1_PAIR),
    [0x90] = AT(LOAD, 1, INDEXED_LONG), [0x91] = AT(LOAD, 2, INDEXED_LONG),
    [0x94 ... 0x95] = DOES(R1), [0x96 ... 0x97] = DOES(R1_PAIR), [0x98 ... 0x99] = DOES(R1),
    [0x9c ... 0x9d] = DOES(R1), [0x9f] = DOES(R1), [0xc0] = DOES(R1), [0xc2] = DOES(R1),
    [0xc3] = AT(STORE, 1, INDEXED_LONG), [0xc4] = DOES(R1), [0xc6] = DOES(R1),
    [0xc7] = AT(STORE, 2, INDEXED_LONG), [0xc8] = DOES(R1), [0xca] = DOES(R1),
    [0xcb] = AT(STORE, 4, INDEXED_LONG), [0xcd] = DOES(NOTHING), [0xcf] = DOES(NOTHING),
};

static const struct s390x_form after_e5[256] = {
    [0x0a] = DOES(NOTHING), [0x44] = AT(OVERWRITE, 2, BASED), [0x48] = AT(OVERWRITE, 8, BASED),
    [0x4c] = AT(OVERWRITE, 4, BASED), [0x54 ... 0x55] = DOES(NOTHING),
    [0x58 ... 0x59] = DOES(NOTHING), [0x5c ... 0x5d] = DOES(NOTHING),
    [0x60 ... 0x61] = DOES(NOTHING),
};

static const struct s390x_form after_e6[256] = {
    [0x01 ... 0x07] = DOES(V1), [0x09] = AT(OVERWRITE, 2, INDEXED),
    [0x0a] = AT(OVERWRITE, 8, INDEXED), [0x0b] = AT(OVERWRITE, 4, INDEXED),
    [0x0e ... 0x0f] = AT(OVERWRITE, 16, INDEXED), [0x35] = DOES(V_APART), [0x37] = DOES(V_APART),
    [0x3d] = AT(OVERWRITE, 1, BASED), [0x3f] = AT(OVERWRITE, 1, BASED),
};

static const struct s390x_form after_e7[256] = {
    [0x00 ... 0x07] = DOES(V1), [0x08] = AT(OVERWRITE, 1, INDEXED),
    [0x09] = AT(OVERWRITE, 2, INDEXED), [0x0a] = AT(OVERWRITE, 8, INDEXED),
    [0x0b] = AT(OVERWRITE, 4, INDEXED), [0x0e] = AT(OVERWRITE, 16, INDEXED),
    [0x12 ... 0x13] = DOES(V1), [0x1a ... 0x1b] = DOES(NOTHING), [0x21] = DOES(R1),
    [0x22] = DOES(V1), [0x27] = DOES(R1), [0x30] = DOES(V1), [0x33] = DOES(V1),
    [0x36] = DOES(V1_TO_V3), [0x37 ... 0x38] = DOES(V1), [0x3a] = DOES(V1),
    [0x3e] = AT(STORE_VECTORS, 16, BASED), [0x3f] = AT(OVERWRITE, 1, BASED),
    [0x40 ... 0xc7] = DOES(V1), [0xca ... 0xcb] = DOES(NOTHING), [0xcc ... 0xd7] = DOES(V1),
    [0xd8 ... 0xdb] = DOES(NOTHING), [0xde ... 0xff] = DOES(V1),
};

static const struct s390x_form after_eb[256] = {
    [0x04] = AT(LOAD_MANY, 8, BASED_LONG), [0x0a ... 0x0d] = DOES(R1),
    [0x14] = AT(SWAP, 4, BASED_LONG), [0x1c ... 0x1d] = DOES(R1), [0x20 ... 0x21] = DOES(NOTHING),
    [0x23] = DOES(NOTHING), [0x24] = AT(STORE_MANY, 8, BASED_LONG),
    [0x26] = AT(STORE_MANY, 4, BASED_LONG), [0x2b] = DOES(NOTHING),
    [0x2c ... 0x2d] = AT(OVERWRITE, 1, BASED_LONG), [0x30] = AT(SWAP, 8, BASED_LONG),
    [0x31] = AT(SWAP_PAIR, 8, BASED_LONG), [0x3e] = AT(SWAP_PAIR, 16, BASED_LONG),
    [0x4c] = DOES(R1), [0x51] = DOES(NOTHING), [0x52] = AT(OVERWRITE, 1, BASED_LONG),
    [0x54] = AT(OVERWRITE, 1, BASED_LONG), [0x55] = DOES(NOTHING),
    [0x56 ... 0x57] = AT(OVERWRITE, 1, BASED_LONG), [0x6a] = AT(OVERWRITE, 4, BASED_LONG),
    [0x6e] = AT(OVERWRITE, 4, BASED_LONG), [0x7a] = AT(OVERWRITE, 8, BASED_LONG),
    [0x7e] = AT(OVERWRITE, 8, BASED_LONG), [0x80 ... 0x81] = DOES(R1),
    [0x8e ... 0x8f] = DOES(PAIRS), [0x90] = AT(STORE_MANY, 4, BASED_LONG), [0x96] = DOES(R1_TO_R3),
    [0x98] = DOES(R1_TO_R3), [0x9a] = DOES(NOTHING), [0x9b] = AT(STORE_MANY, 4, BASED_LONG),
    [0xdc ... 0xe0] = DOES(R1), [0xe1] = AT(OVERWRITE, 4, BASED_LONG), [0xe2] = DOES(R1),
    [0xe3] = AT(OVERWRITE, 8, BASED_LONG), [0xe4] = AT(SWAP, 8, BASED_LONG),
    [0xe6 ... 0xe8] = AT(SWAP, 8, BASED_LONG), [0xea] = AT(SWAP, 8, BASED_LONG), [0xf2] = DOES(R1),
    [0xf3] = AT(OVERWRITE, 4, BASED_LONG), [0xf4] = AT(SWAP, 4, BASED_LONG),
    [0xf6 ... 0xf8] = AT(SWAP, 4, BASED_LONG), [0xfa] = AT(SWAP, 4, BASED_LONG),
};

static const struct s390x_form after_ec[256] = {
    [0x42] = DOES(R1), [0x44 ... 0x45] = AT(COUNT_AND_BRANCH, 0, RELATIVE), [0x46] = DOES(R1),
    [0x4e] = DOES(R1), [0x51] = DOES(R1), [0x54 ... 0x57] = DOES(R1), [0x59] = DOES(R1),
    [0x5d] = DOES(R1), [0x64 ... 0x65] = AT(COMPARE_AND_BRANCH, 8, RELATIVE),
    [0x70 ... 0x73] = DOES(NOTHING), [0x76 ... 0x77] = AT(COMPARE_AND_BRANCH, 4, RELATIVE),
    [0x7c ... 0x7f] = AT(COMPARE_AND_BRANCH, 0, RELATIVE), [0xd8] = DOES(R1),
    [0xd9] = WITH(ADD_IMMEDIATE_INTO, 2), [0xda ... 0xdb] = DOES(R1),
    [0xe4 ... 0xe5] = AT(COMPARE_AND_BRANCH, 8, BASED),
    [0xf6 ... 0xf7] = AT(COMPARE_AND_BRANCH, 4, BASED),
    [0xfc ... 0xff] = AT(COMPARE_AND_BRANCH, 0, BASED),
};

static const struct s390x_form after_ed[256] = {
    [0x04] = DOES(F1), [0x05 ... 0x07] = DOES(F1_PAIR), [0x08 ... 0x09] = DOES(NOTHING),
    [0x0a ... 0x0d] = DOES(F1), [0x0e ... 0x0f] = DOES(F_APART), [0x10 ... 0x12] = DOES(NOTHING),
    [0x14 ... 0x15] = DOES(F1), [0x17] = DOES(F1), [0x18 ... 0x19] = DOES(NOTHING),
    [0x1a ... 0x1d] = DOES(F1), [0x1e ... 0x1f] = DOES(F_APART), [0x24] = DOES(F1),
    [0x40 ... 0x41] = DOES(F_APART), [0x48 ... 0x49] = DOES(F_APART_PAIR),
    [0x50 ... 0x51] = DOES(NOTHING), [0x54 ... 0x55] = DOES(NOTHING),
    [0x58 ... 0x59] = DOES(NOTHING), [0x64] = DOES(F1), [0x65] = AT(LOAD_FLOAT, 8, INDEXED_LONG),
    [0x66] = AT(STORE_FLOAT, 4, INDEXED_LONG), [0x67] = AT(STORE_FLOAT, 8, INDEXED_LONG),
};
// clang-format on

/* Where the rest of an opcode is, by its first byte. */
static const struct {
    const struct s390x_form *forms;
    uint8_t byte, mask;
} families[256] = {
    [0x01] = {after_01, 1, 0xff}, [0xa5] = {after_a5, 1, 0x0f}, [0xa7] = {after_a7, 1, 0x0f},
    [0xb2] = {after_b2, 1, 0xff}, [0xb3] = {after_b3, 1, 0xff}, [0xb9] = {after_b9, 1, 0xff},
    [0xc0] = {after_c0, 1, 0x0f}, [0xc2] = {after_c2, 1, 0x0f}, [0xc4] = {after_c4, 1, 0x0f},
    [0xc6] = {after_c6, 1, 0x0f}, [0xcc] = {after_cc, 1, 0x0f}, [0xe3] = {after_e3, 5, 0xff},
    [0xe5] = {after_e5, 1, 0xff}, [0xe6] = {after_e6, 5, 0xff}, [0xe7] = {after_e7, 5, 0xff},
    [0xeb] = {after_eb, 5, 0xff}, [0xec] = {after_ec, 5, 0xff}, [0xed] = {after_ed, 5, 0xff},
};

struct s390x_form s390x_form_of(const uint8_t *bytes)
{
    const __typeof__(*families) *family = &families[bytes[0]];
    return family->forms ? family->forms[bytes[family->byte] & family->mask] : one_byte[bytes[0]];
}
