/* A hash map from 64-bit keys to 32-bit values, most often indices into a vector.
 * A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAP_ABSENT UINT32_MAX

struct map {
    struct map_slot *slots;
    size_t count;
    unsigned bits; /* there are 1 << bits slots */
};

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* The key's value, or MAP_ABSENT. */
uint32_t map_get(const struct map *map, uint64_t key);

/* The key's value; a new key gets `fresh` first. */
uint32_t map_intern(struct map *map, uint64_t key, uint32_t fresh);

void map_set(struct map *map, uint64_t key, uint32_t value);
void map_remove(struct map *map, uint64_t key);

/* Gives the entries one by one, in no order; `*position` starts at 0. False after the last. */
bool map_next(const struct map *map, size_t *position, uint64_t *key, uint32_t *value);

/* Leaves the map empty and usable. */
void map_deinit(struct map *map);
