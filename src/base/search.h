/* Bisection of sorted arrays, for the question that bsearch cannot answer: which item starts at or
 * before this address? */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many of the items, sorted by their uint64_t `field`, have one that is at most `key`. */
#define count_at_most(items, count, field, key)                                                    \
    search_strided(items, count, sizeof *(items), offsetof(__typeof__(*(items)), field), key)

static inline size_t search_strided(const void *items, size_t count, size_t stride, size_t offset,
                                    uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * stride + offset) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
