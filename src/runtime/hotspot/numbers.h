/* HotSpot's compressed numbers, which scopes and tables of lines consist of. */
#pragma once

#include "runtime/hotspot/layout.h"

/* Reads one, and moves the address past it. A byte under 192 is the last, and each weighs 64 times
 * the one before. Later releases avoid zero bytes, by adding 1 to each. */
static inline uint32_t jvm_number_read(const struct jvm_layout *layout, struct peek *peek,
                                       uint64_t *address)
{
    enum { LONGEST = 5, FIRST_TO_GO_ON = 192, BITS = 6 };
    uint32_t number = 0, excess = layout->release >= 21;
    for (int i = 0; i < LONGEST; i++) {
        uint32_t byte = peek_u8(peek, (*address)++);
        number += (byte - excess) << BITS * i;
        if (byte < FIRST_TO_GO_ON)
            break;
    }
    return number;
}

/* The sign is in the lowest bit. */
static inline uint32_t jvm_number_read_signed(const struct jvm_layout *layout, struct peek *peek,
                                              uint64_t *address)
{
    uint32_t number = jvm_number_read(layout, peek, address);
    return number >> 1 ^ -(number & 1);
}
