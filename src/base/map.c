#include "base/map.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

/* Open addressing with linear probing, at most three quarters full. */
struct map_slot {
    uint64_t key;
    uint32_t value; /* MAP_ABSENT in a free slot */
} __attribute__((packed));

static size_t slot_count(const struct map *map)
{
    return map->slots ? (size_t)1 << map->bits : 0;
}

static size_t home(const struct map *map, uint64_t key)
{
    return hash_number(key ^ key >> 29) >> (64 - map->bits);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct map_slot *probe(const struct map *map, uint64_t key)
{
    size_t mask = slot_count(map) - 1, at = home(map, key);
    while (map->slots[at].value != MAP_ABSENT && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->bits = MAX(old.bits + 1, 4);
    map->slots = xreallocarray(NULL, (size_t)1 << map->bits, sizeof *map->slots);
    memset(map->slots, 0xff, slot_count(map) * sizeof *map->slots);
    for (size_t i = 0; i < slot_count(&old); i++)
        if (old.slots[i].value != MAP_ABSENT)
            *probe(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

static struct map_slot *claim(struct map *map, uint64_t key, uint32_t fresh)
{
    if (map->count * 4 >= slot_count(map) * 3)
        grow(map);
    struct map_slot *slot = probe(map, key);
    if (slot->value == MAP_ABSENT) {
        *slot = (struct map_slot){key, fresh};
        map->count++;
    }
    return slot;
}

uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->slots ? probe(map, key)->value : MAP_ABSENT;
}

uint32_t map_intern(struct map *map, uint64_t key, uint32_t fresh)
{
    return claim(map, key, fresh)->value;
}

void map_set(struct map *map, uint64_t key, uint32_t value)
{
    claim(map, key, value)->value = value;
}

void map_remove(struct map *map, uint64_t key)
{
    if (map_get(map, key) == MAP_ABSENT)
        return;
    size_t mask = slot_count(map) - 1, hole = probe(map, key) - map->slots;
    /* Keys that probed past the hole move back into it. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value != MAP_ABSENT; at = (at + 1) & mask) {
        if (((at - home(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = MAP_ABSENT;
    map->count--;
}

bool map_next(const struct map *map, size_t *position, uint64_t *key, uint32_t *value)
{
    while (*position < slot_count(map)) {
        struct map_slot slot = map->slots[(*position)++];
        *key = slot.key;
        *value = slot.value;
        if (slot.value != MAP_ABSENT)
            return true;
    }
    return false;
}

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
