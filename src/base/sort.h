/* Sorting by address, in linear time: symbol tables are too long for qsort. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

/* Sorts a vector by its items' uint64_t `field`. Equal items keep their order. */
#define vector_sort_by(vector, field)                                                              \
    sort_strided((vector)->items, (vector)->count, sizeof *(vector)->items,                        \
                 offsetof(__typeof__(*(vector)->items), field))

static inline uint64_t sort_key(const char *items, size_t index, size_t stride, size_t offset)
{
    return *(const uint64_t *)(items + index * stride + offset);
}

/* A radix sort that skips the digits in which all keys agree. */
static inline __attribute__((always_inline)) void sort_strided(void *items, size_t count,
                                                               size_t stride, size_t offset)
{
    enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS };
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= sort_key(items, i, stride, offset) ^ sort_key(items, 0, stride, offset);
    if (!varying)
        return;
    char *spare = xmalloc_dense(count * stride), *from = items, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        size_t next[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            next[(sort_key(from, i, stride, offset) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++) {
            size_t digit = (sort_key(from, i, stride, offset) >> shift) % DIGITS;
            memcpy(to + next[digit]++ * stride, from + i * stride, stride);
        }
        from = to;
        to = from == spare ? items : spare;
    }
    if (from == spare)
        memcpy(items, spare, count * stride);
    free(spare);
}
