/* Cuts an x86-64 instruction into its fields, up to the immediate. That takes no knowledge of what
 * the instruction does: see shape.h. Inline, because it is most of the time that decoding takes. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    X86_MAX_SIZE = 15,
    X86_READ_AHEAD = 40, /* this many bytes must be readable, however short the instruction */
    X86_NO_REGISTER = 16,
};

enum x86_form { X86_LEGACY, X86_VEX, X86_EVEX, X86_XOP };

/* The bits of a key: all that selects an operation, and nothing that selects its operands. */
enum {
    X86_KEY_OPCODE = 0,   /* 8 bits */
    X86_KEY_MAP = 8,      /* 4 bits */
    X86_KEY_FORM = 12,    /* 2 bits */
    X86_KEY_LENGTH = 14,  /* 2 bits: that of a vector */
    X86_KEY_REG = 16,     /* 3 bits: ModRM.reg */
    X86_KEY_DETAIL = 19,  /* 4 bits: ModRM.rm where it extends the opcode, or modifiers */
    X86_KEY_REPEAT = 23,  /* 2 bits: the prefixes F2 and F3, or the pp that stands for prefixes */
    X86_KEY_NARROW = 25,  /* the prefix 66 */
    X86_KEY_ADDRESS = 26, /* the prefix 67 */
    X86_KEY_LOCK = 27,
    X86_KEY_WIDE = 28,
    X86_KEY_DIRECT = 29, /* ModRM names no memory */
    X86_KEY_PRESENT = 30,
};

/* Registers go by the processor's numbers. */
struct x86_fields {
    uint32_t key;
    uint8_t size;
    uint8_t opcode;
    uint8_t reg, rm, vvvv; /* without a ModRM byte, `rm` is the one in the opcode, or else rax */
    bool has_rex;
    bool has_memory;
    bool is_far_memory; /* its address is not just the sum: a segment is added, or it is cut */
    bool is_relative;   /* to the next instruction */
    bool has_short_displacement;
    uint8_t base, index, scale;
    int32_t displacement;
};

enum { X86_REX_B = 1, X86_REX_X = 2, X86_REX_R = 4, X86_REX_W = 8 };

static inline bool x86_has_bit(const uint64_t set[4], uint8_t byte)
{
    return set[byte >> 6] >> (byte & 63) & 1;
}

/* A little-endian signed number of 1 to 8 bytes. Reads 8. */
static inline int64_t x86_number(const uint8_t *at, unsigned size)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return (int64_t)(le64toh(word) << (64 - 8 * size)) >> (64 - 8 * size);
}

static inline const uint8_t *x86_cut_prefixes(const uint8_t *at, struct x86_fields *fields,
                                              unsigned *rex)
{
    static const uint64_t prefixes[4] = {0x4040404000000000, 0x000000f00000ffff, 0,
                                         0x000d000000000000};
    for (const uint8_t *end = at + X86_MAX_SIZE; at < end && x86_has_bit(prefixes, *at); at++) {
        *rex = *at >> 4 == 4 ? *at : 0;
        if (*rex)
            continue;
        if (*at == 0xf2 || *at == 0xf3)
            fields->key = (fields->key & ~(3U << X86_KEY_REPEAT)) | (*at & 3) << X86_KEY_REPEAT;
        fields->key |= (*at == 0x66) << X86_KEY_NARROW | (*at == 0x67) << X86_KEY_ADDRESS |
                       (*at == 0xf0) << X86_KEY_LOCK;
        fields->is_far_memory |= *at == 0x64 || *at == 0x65 || *at == 0x67;
    }
    fields->has_rex = *rex;
    return at;
}

/* Cuts a VEX, EVEX or XOP prefix, and returns where the opcode is. */
static inline const uint8_t *x86_cut_vector_prefix(const uint8_t *at, struct x86_fields *fields,
                                                   unsigned *rex)
{
    bool is_short = at[0] == 0xc5, is_evex = at[0] == 0x62;
    unsigned form = is_evex ? X86_EVEX : at[0] == 0x8f ? X86_XOP : X86_VEX;
    unsigned last = at[is_short ? 1 : 2];
    unsigned map = is_short ? 1 : at[1] & 15, length = is_evex ? at[3] >> 5 & 3 : last >> 2 & 1;
    *rex = is_short ? (~last >> 5 & X86_REX_R) : (~at[1] >> 5 & 7) | (last >> 4 & X86_REX_W);
    fields->vvvv = ~last >> 3 & 15;
    unsigned detail = fields->vvvv != 0;
    if (is_evex) /* whether it masks, broadcasts and zeroes */
        detail |= ((at[3] & 7) != 0) << 1 | (at[3] >> 4 & 1) << 2 | (at[3] >> 7) << 3;
    fields->key |= form << X86_KEY_FORM | map << X86_KEY_MAP | length << X86_KEY_LENGTH |
                   detail << X86_KEY_DETAIL | (last & 3) << X86_KEY_REPEAT;
    return at + (is_short ? 2 : is_evex ? 4 : 3);
}

static inline const uint8_t *x86_cut_memory(const uint8_t *at, unsigned mod, unsigned rex,
                                            struct x86_fields *fields)
{
    fields->has_memory = true;
    fields->base = fields->rm;
    fields->index = X86_NO_REGISTER;
    bool has_sib = (fields->rm & 7) == 4;
    if (has_sib) {
        unsigned sib = *at++, index = (sib >> 3 & 7) | (rex & X86_REX_X) << 2;
        fields->base = (sib & 7) | (rex & X86_REX_B) << 3;
        fields->index = index == 4 ? X86_NO_REGISTER : index;
        fields->scale = 1 << (sib >> 6);
    }
    if (mod == 0 && (fields->base & 7) != 5)
        return at;
    if (mod == 0) {
        fields->base = X86_NO_REGISTER;
        fields->is_relative = !has_sib;
    }
    unsigned size = mod == 1 ? 1 : 4;
    fields->has_short_displacement = mod == 1;
    fields->displacement = x86_number(at, size);
    return at + size;
}

/* Sets of legacy opcodes, in the first map and in that of 0F. */
static const uint64_t x86_with_modrm[2][4] = {
    {0x0f0f0f0f0f0f0f0f, 0x00000a0800000000, 0x000000000000ffff, 0xc0c00000ff0f00c3},
    {0x0000ff0fffffa00f, 0xff7fffffffffffff, 0xfffff8f8ffff0000, 0xffffffffffff00ff},
};
static const uint64_t x86_with_register_in_opcode[2][4] = {
    {0, 0x00000000ffff0000, 0xffff000000ff0000, 0},
    {0, 0, 0, 0x000000000000ff00},
};
static const uint64_t x86_with_opcode_in_rm[2][4] = {
    {0, 0, 0, 0x00000000ff0000c0},
    {0x0000000040000002, 0, 0x000040c000000000, 0},
};

static inline const uint8_t *x86_cut_modrm(const uint8_t *at, unsigned rex, bool rm_is_opcode,
                                           struct x86_fields *fields)
{
    unsigned modrm = *at++;
    fields->reg = (modrm >> 3 & 7) | (rex & X86_REX_R) << 1;
    fields->rm = (modrm & 7) | (rex & X86_REX_B) << 3;
    fields->key |= (modrm >> 3 & 7) << X86_KEY_REG;
    if (modrm >> 6 != 3)
        return x86_cut_memory(at, modrm >> 6, rex, fields);
    fields->key |= 1U << X86_KEY_DIRECT | (rm_is_opcode ? modrm & 7 : 0) << X86_KEY_DETAIL;
    return at;
}

static inline const uint8_t *x86_cut_legacy(const uint8_t *at, unsigned rex,
                                            struct x86_fields *fields)
{
    unsigned map = at[0] != 0x0f ? 0 : at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
    at += map < 2 ? map : 2;
    uint8_t opcode = fields->opcode = *at++;
    fields->key |= map << X86_KEY_MAP;
    if (map >= 2 || x86_has_bit(x86_with_modrm[map], opcode))
        return x86_cut_modrm(at, rex, map < 2 && x86_has_bit(x86_with_opcode_in_rm[map], opcode),
                             fields);
    if (x86_has_bit(x86_with_register_in_opcode[map], opcode)) {
        fields->rm = (opcode & 7) | (rex & X86_REX_B) << 3;
        fields->key |= (rex & X86_REX_B) << X86_KEY_DETAIL; /* tells xchg from nop */
    }
    return at;
}

static inline void x86_cut_fields(const uint8_t bytes[X86_READ_AHEAD], struct x86_fields *fields)
{
    enum { VZEROUPPER = 0x77, LEAST_XOP_MAP = 8 };
    *fields = (struct x86_fields){.key = 1U << X86_KEY_PRESENT};
    unsigned rex = 0;
    const uint8_t *at = x86_cut_prefixes(bytes, fields, &rex);
    if (*at == 0xc4 || *at == 0xc5 || *at == 0x62 ||
        (*at == 0x8f && (at[1] & 31) >= LEAST_XOP_MAP)) {
        at = x86_cut_vector_prefix(at, fields, &rex);
        fields->opcode = *at++;
        if (fields->opcode != VZEROUPPER || (fields->key >> X86_KEY_MAP & 15) != 1)
            at = x86_cut_modrm(at, rex, false, fields);
    } else {
        at = x86_cut_legacy(at, rex, fields);
    }
    fields->key |= fields->opcode << X86_KEY_OPCODE | (rex >> 3 & 1) << X86_KEY_WIDE;
    fields->size = at - bytes;
}
