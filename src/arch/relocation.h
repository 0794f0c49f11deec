/* Applying the relocations of an object file: what all architectures have in common. */
#pragma once

#include "arch/arch.h"

enum relocation_target { TO_UNKNOWN, TO_NOTHING, TO_SYMBOL, TO_SLOT, TO_TABLE };
enum relocation_origin { FROM_ZERO, FROM_PLACE, FROM_TABLE };

/* One type of relocation. Its value is target + addend - origin. */
struct relocation_form {
    uint8_t field; /* the architecture says what this means */
    uint8_t target, origin;
    const char *modifier;
};

static inline uint64_t relocation_value(const struct relocation *relocation,
                                        const struct relocation_form *form)
{
    const uint64_t targets[] = {[TO_SYMBOL] = relocation->symbol,
                                [TO_SLOT] = relocation->slot,
                                [TO_TABLE] = relocation->table};
    const uint64_t origins[] = {[FROM_PLACE] = relocation->place, [FROM_TABLE] = relocation->table};
    return targets[form->target] + relocation->addend - origins[form->origin];
}

/* Whether a signed number fits in so many bits. */
static inline bool relocation_fits(int64_t value, unsigned bits)
{
    return value >> (bits - 1) == value >> 63;
}
