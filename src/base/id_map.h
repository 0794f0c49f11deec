/* A vector whose items can also be found by an ID, such as a process's. A zeroed one is empty.
 * Removing an item moves the last into its place. Arguments are evaluated more than once. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct id_index {
    struct map positions;
    VECTOR(uint64_t) ids; /* by position */
};

// NOLINTBEGIN(bugprone-macro-parentheses): types cannot take parentheses
#define ID_MAP(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
        struct id_index index;                                                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

/* Points to the item, or is NULL. */
#define id_map_find(map, id)                                                                       \
    ({                                                                                             \
        uint32_t found_ = map_get(&(map)->index.positions, id);                                    \
        found_ == MAP_ABSENT ? NULL : &(map)->items[found_];                                       \
    })

/* Points to the item. If the ID is new, the value is added for it first. */
#define id_map_intern(map, id, ...)                                                                \
    ({                                                                                             \
        uint32_t at_ = map_intern(&(map)->index.positions, id, (map)->count);                      \
        if (at_ == (map)->count) {                                                                 \
            vector_push(&(map)->index.ids, id);                                                    \
            vector_push(map, __VA_ARGS__);                                                         \
        }                                                                                          \
        &(map)->items[at_];                                                                        \
    })

/* Does nothing if there is no such item. */
#define id_map_remove(map, id)                                                                     \
    do {                                                                                           \
        uint32_t gap_ = id_index_remove(&(map)->index, id);                                        \
        if (gap_ != MAP_ABSENT)                                                                    \
            (map)->items[gap_] = (map)->items[--(map)->count];                                     \
    } while (0)

#define id_map_deinit(map)                                                                         \
    (map_deinit(&(map)->index.positions), vector_deinit(&(map)->index.ids), vector_deinit(map))

/* Returns the position that the ID had. */
static inline uint32_t id_index_remove(struct id_index *index, uint64_t id)
{
    uint32_t position = map_get(&index->positions, id);
    if (position == MAP_ABSENT)
        return position;
    index->ids.items[position] = index->ids.items[--index->ids.count];
    map_set(&index->positions, index->ids.items[position], position);
    map_remove(&index->positions, id);
    return position;
}
