/* Arrays with an item for each sample or node. They are filled at once and read all over, which
 * huge pages make far quicker. */
#pragma once

#include "base/vector.h"

/* Like xcalloc. */
static inline void *dense_array(size_t count, size_t item_size)
{
    return memset(xmalloc_dense(count * item_size), 0, count * item_size);
}

/* Makes room for that many items in all. */
#define dense_reserve(vector, wanted)                                                              \
    ((vector)->items = dense_grow((vector)->items, (vector)->count, &(vector)->capacity, wanted,   \
                                  sizeof *(vector)->items))

static inline void *dense_grow(void *items, size_t count, size_t *capacity, size_t wanted,
                               size_t item_size)
{
    if (wanted <= *capacity)
        return items;
    void *grown = xmalloc_dense(wanted * item_size);
    if (count)
        memcpy(grown, items, count * item_size);
    free(items);
    *capacity = wanted;
    return grown;
}
