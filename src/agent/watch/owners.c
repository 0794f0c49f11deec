#include "agent/watch/owners.h"

#include "agent/common/footprint.h"
#include "base/hash.h"

enum {
    UNIT = 8,   /* every block begins at a multiple */
    GRAIN = 32, /* of addresses that share a place */
    PLACE_BITS = 19,
    LONGEST_REACH = 16 << 10,
    CALLER_BITS = 16,
    MOST_PROBES = 16,
};

/* Zeroed, it is none. */
struct owner {
    uint64_t tag : 36;   /* the rest of its address */
    uint64_t units : 12; /* its size, up to the longest reach */
    uint64_t caller : CALLER_BITS;
};

static struct {
    const void *_Atomic callers[1 << CALLER_BITS];
    _Atomic struct owner owners[1 << PLACE_BITS];
} * table;

/* Unlike the other tables, it stays true in a forked child. */
bool owners_start(void)
{
    table = footprint_map(NULL, sizeof *table);
    if (table)
        madvise(table, sizeof *table, MADV_NOHUGEPAGE);
    return table;
}

void owners_stop(void)
{
    if (table)
        footprint_unmap(table, sizeof *table);
}

/* Neighbours are next to each other; but threads' arenas, which are aligned alike, are not. */
static _Atomic struct owner *place_of(uintptr_t address)
{
    uintptr_t grain = address / GRAIN;
    uintptr_t shift = hash_number(grain >> PLACE_BITS) >> (64 - PLACE_BITS);
    return &table->owners[(grain + shift) % (1 << PLACE_BITS)];
}

static uint64_t tag_of(uintptr_t address)
{
    return (address / GRAIN >> PLACE_BITS) * (GRAIN / UNIT) + address % GRAIN / UNIT;
}

static struct owner load(_Atomic struct owner *place)
{
    return atomic_load_explicit(place, memory_order_relaxed);
}

/* 0 if there is no room. */
static uint16_t number_of(const void *caller)
{
    uint16_t number = hash_number((uintptr_t)caller) >> (64 - CALLER_BITS);
    for (int i = 0; i < MOST_PROBES; i++, number++) {
        const void *known = table->callers[number];
        if (number && (known == caller || (!known && atomic_compare_exchange_strong(
                                                         &table->callers[number], &known, caller))))
            return number;
    }
    return 0;
}

void owners_add(const void *block, size_t size, const void *caller)
{
    GATE_PASS(is_open);
    if (!is_open)
        return;
    _Atomic struct owner *place = place_of((uintptr_t)block);
    struct owner old = load(place);
    struct owner owner = {tag_of((uintptr_t)block), MIN(size, LONGEST_REACH) / UNIT,
                          number_of(caller)};
    if (!old.units || old.tag == owner.tag)
        atomic_store_explicit(place, owner, memory_order_relaxed);
}

void owners_remove(const void *block)
{
    GATE_PASS(is_open);
    if (!is_open)
        return;
    _Atomic struct owner *place = place_of((uintptr_t)block);
    struct owner owner = load(place);
    if (owner.units && owner.tag == tag_of((uintptr_t)block))
        atomic_store_explicit(place, (struct owner){0}, memory_order_relaxed);
}

const void *owners_find(const void *address)
{
    uintptr_t wanted = (uintptr_t)address, grain = wanted - wanted % GRAIN;
    GATE_PASS(is_open);
    for (; is_open && wanted - grain < LONGEST_REACH; grain -= GRAIN) {
        struct owner owner = load(place_of(grain));
        uintptr_t start = grain + (uintptr_t)owner.tag % (GRAIN / UNIT) * UNIT;
        if (owner.units && owner.tag == tag_of(start) && start <= wanted)
            return wanted - start < (size_t)owner.units * UNIT ? table->callers[owner.caller]
                                                               : NULL;
    }
    return NULL;
}
