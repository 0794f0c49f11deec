/* What each z/Architecture opcode does, as far as inference cares. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* R1 to R3 and F1 name operands as the Principles of Operation do. A pair is an even register and
 * the next, or the two floating-point registers of an extended number. */
enum s390x_action {
    S390X_UNKNOWN, /* or privileged, or of the hexadecimal and decimal kinds */

    /* These write registers with values of no interest. */
    S390X_NOTHING,
    S390X_R1,
    S390X_R1_PAIR,
    S390X_R1_R2,
    S390X_R1_PAIR_R2,
    S390X_R1_R2_PAIR,
    S390X_PAIRS,
    S390X_ALL_PAIRS, /* those of R1, R2 and R3 */
    S390X_R2_PAIR,
    S390X_R1_TO_R3,
    S390X_FIXED, /* the registers below 8 whose bits are in `size` */
    S390X_F1,
    S390X_F1_PAIR,
    S390X_F1_F3,
    S390X_F_APART, /* the result has a field of its own, as in a fused multiplication */
    S390X_F_APART_PAIR,
    S390X_CONVERT_FLOAT,
    S390X_V1,
    S390X_V_APART,
    S390X_V1_TO_V3,

    /* These touch `size` bytes of memory. */
    S390X_LOAD,
    S390X_LOAD_SIGNED,
    S390X_LOAD_FLOAT,
    S390X_LOAD_MANY,
    S390X_ADD_MEMORY,
    S390X_STORE,
    S390X_STORE_FLOAT,
    S390X_STORE_MANY,
    S390X_STORE_VECTORS,
    S390X_OVERWRITE,
    S390X_OVERWRITE_STRING, /* its length is in the instruction */
    S390X_SWAP,
    S390X_SWAP_PAIR,

    S390X_COPY,
    S390X_COPY_SIGNED,
    S390X_COPY_FLOAT,
    S390X_TO_FLOAT,
    S390X_FROM_FLOAT,
    S390X_ADD,
    S390X_SUBTRACT,
    S390X_ADD_INTO,
    S390X_SUBTRACT_INTO,
    S390X_COMPARE,
    S390X_TAKE_ADDRESS,

    /* These have an immediate of `size` bytes. */
    S390X_SET,
    S390X_SET_UNSIGNED,
    S390X_SET_SHIFTED,
    S390X_ADD_IMMEDIATE,
    S390X_ADD_IMMEDIATE_INTO,
    S390X_ADD_UNSIGNED,
    S390X_SUBTRACT_UNSIGNED,
    S390X_MASK,

    S390X_BRANCH,
    S390X_BRANCH_TO_LOADED,
    S390X_BRANCH_AND_SAVE,
    S390X_COUNT_AND_BRANCH,
    S390X_COMPARE_AND_BRANCH,
    S390X_EXECUTE,
    S390X_TRAP,
};

/* How an instruction gives an address. */
enum s390x_mode {
    S390X_IN_R2,
    S390X_BASED,      /* base and 12 bits */
    S390X_INDEXED,    /* index, base and 12 bits */
    S390X_BASED_LONG, /* with 20 bits */
    S390X_INDEXED_LONG,
    S390X_RELATIVE,      /* 16 bits count halfwords */
    S390X_RELATIVE_LONG, /* 32 bits do */
};

struct s390x_form {
    uint8_t action; /* enum s390x_action */
    uint8_t size;
    uint8_t mode; /* enum s390x_mode */
};

enum { S390X_MAX_SIZE = 6 };

static inline size_t s390x_size(uint8_t first_byte)
{
    return first_byte < 0x40 ? 2 : first_byte < 0xc0 ? 4 : S390X_MAX_SIZE;
}

/* Reads only as many bytes as the instruction has. */
struct s390x_form s390x_form_of(const uint8_t *bytes);
