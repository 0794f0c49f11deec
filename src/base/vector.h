/* A growing array of any type. A zeroed vector is empty; growing moves the items.
 * The macros evaluate their vector argument more than once. */
#pragma once

#include <string.h>

#include "base/map.h"
#include "base/memory.h"

// NOLINTBEGIN(bugprone-macro-parentheses): types and declared names cannot take parentheses
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Runs a statement with `item` pointing at each item in turn. */
#define VECTOR_EACH(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         (vector)->count && item != (vector)->items + (vector)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

/* Makes room for `extra` more items. */
#define vector_reserve(vector, extra)                                                              \
    ((vector)->items = vector_grow((vector)->items, &(vector)->capacity,                           \
                                   (vector)->count + (extra), sizeof *(vector)->items))

/* Appends a value, which may be a compound literal. */
#define vector_push(vector, ...)                                                                   \
    do {                                                                                           \
        __typeof__(*(vector)->items) pushed_ = (__VA_ARGS__);                                      \
        vector_reserve(vector, 1);                                                                 \
        (vector)->items[(vector)->count++] = pushed_;                                              \
    } while (0)

/* Appends zeroed items until there are at least that many. */
#define vector_fill_to(vector, wanted)                                                             \
    do {                                                                                           \
        size_t missing_ = (wanted)-MIN(wanted, (vector)->count);                                   \
        if (missing_) {                                                                            \
            vector_reserve(vector, missing_);                                                      \
            memset((vector)->items + (vector)->count, 0, missing_ * sizeof *(vector)->items);      \
            (vector)->count += missing_;                                                           \
        }                                                                                          \
    } while (0)

/* Appends the items of another vector of the same type. */
#define vector_append(vector, other)                                                               \
    do {                                                                                           \
        vector_reserve(vector, (other)->count);                                                    \
        if ((other)->count)                                                                        \
            memcpy(&(vector)->items[(vector)->count], (other)->items,                              \
                   (other)->count * sizeof *(other)->items);                                       \
        (vector)->count += (other)->count;                                                         \
    } while (0)

/* Keeps, in order, the items for which the condition holds while `item` points at them. */
#define vector_keep_if(item, vector, condition)                                                    \
    do {                                                                                           \
        size_t kept_ = 0;                                                                          \
        VECTOR_EACH(item, vector)                                                                  \
            if (condition)                                                                         \
                (vector)->items[kept_++] = *(item);                                                \
        (vector)->count = kept_;                                                                   \
    } while (0)

/* The position that a map of positions has for the key. The value is evaluated and appended only if
 * the key is new. */
#define vector_intern(vector, positions, key, ...)                                                 \
    ({                                                                                             \
        uint32_t position_ = map_intern(positions, key, (vector)->count);                          \
        if (position_ == (vector)->count)                                                          \
            vector_push(vector, __VA_ARGS__);                                                      \
        position_;                                                                                 \
    })

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare)                                                               \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare)   \
                     : (void)0)

#define vector_deinit(vector) (free((vector)->items), (void)memset(vector, 0, sizeof *(vector)))

/* For a local vector: `items` is its first member. */
#define AUTO_VECTOR(type) AUTO_FREE VECTOR(type)

static inline void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (LIKELY(items && needed <= *capacity))
        return items;
    *capacity = MAX(needed, *capacity * 2 + 4);
    return xreallocarray(items, *capacity, item_size);
}
