/* The operands of a z/Architecture instruction. */
#pragma once

#include "arch/emitter.h"
#include "arch/s390x/forms.h"
#include "base/cursor.h"

enum { S390X_LINK = 14, S390X_REGISTERS = 16 };

struct s390x_fields {
    const uint8_t *bytes;
    struct s390x_form form;
    uint8_t r1, r2, r3; /* in formats without an R2, both of the last two are R3 */
};

/* The bytes must hold the whole instruction. */
static inline struct s390x_fields s390x_cut_fields(const uint8_t *bytes)
{
    bool are_last = bytes[0] == 0xb2 || bytes[0] == 0xb3 || bytes[0] == 0xb9;
    uint8_t both = bytes[are_last ? 3 : 1];
    return (struct s390x_fields){bytes, s390x_form_of(bytes), both >> 4, both & 15,
                                 are_last ? bytes[2] >> 4 : both & 15};
}

/* Immediates and distances follow the first halfword. */
static inline int64_t s390x_immediate(const struct s390x_fields *fields, size_t size)
{
    struct cursor cursor = cursor_over(fields->bytes + 2, size, true);
    return cursor_signed(&cursor, size);
}

static inline bool s390x_is_relative(const struct s390x_fields *fields)
{
    return fields->form.mode >= S390X_RELATIVE;
}

static inline int64_t s390x_distance(const struct s390x_fields *fields)
{
    return 2 * s390x_immediate(fields, fields->form.mode == S390X_RELATIVE ? 2 : 4);
}

/* In an address, register 0 stands for none. */
static inline uint8_t s390x_or_none(uint8_t reg)
{
    return reg ?: REGISTER_NONE;
}

static inline struct sum s390x_address(const struct s390x_fields *fields, uint64_t address)
{
    const uint8_t *bytes = fields->bytes;
    enum s390x_mode mode = fields->form.mode;
    if (mode == S390X_IN_R2)
        return sum_of(s390x_or_none(fields->r2), 0);
    if (s390x_is_relative(fields))
        return sum_of(REGISTER_NONE, address + s390x_distance(fields));
    struct sum sum = sum_of(s390x_or_none(bytes[2] >> 4), (bytes[2] & 15) << 8 | bytes[3]);
    if (mode >= S390X_BASED_LONG)
        sum.offset += (int64_t)(int8_t)bytes[4] * 4096;
    if ((mode != S390X_INDEXED && mode != S390X_INDEXED_LONG) || !fields->r2)
        return sum;
    return sum.base == REGISTER_NONE ? sum_of(fields->r2, sum.offset)
                                     : (struct sum){sum.base, fields->r2, 1, sum.offset};
}

/* DWARF has the floating-point registers in the order 0 2 4 6 1 3 5 7 8 10 12 14 9 11 13 15. They
 * are the first halves of the first 16 vector registers; the others are not tracked. */
static inline uint8_t s390x_float(unsigned number)
{
    return number < S390X_REGISTERS
               ? S390X_REGISTERS + (number & 8) + (number & 1) * 4 + (number & 7) / 2
               : REGISTER_NONE;
}
