/* The counted blocks of the heap that are not yet freed, and what they add to their entries. */
#pragma once

#include "agent/watch/entries.h"

enum { BLOCKS_FILTER_SIZE = 1 << 20 };

/* A sampled block stands for others too. */
struct block {
    const void *address; /* NULL for none */
    uint64_t bytes;
    uint32_t count, entry;
};

/* How many blocks each counter of the filter has, or UINT8_MAX for good once that was too many. */
extern HIDDEN _Atomic uint8_t *blocks_filter;

/* Neighbours have neighbouring counters, which are then in the processor's cache. */
static inline _Atomic uint8_t *blocks_counter(const void *address)
{
    uintptr_t number = (uintptr_t)address;
    return &blocks_filter[((number >> 4) + (number >> 24) * 4099) % BLOCKS_FILTER_SIZE];
}

/* False for nearly all blocks that were not counted, and quick. */
static inline bool blocks_may_have(const void *address)
{
    return atomic_load_explicit(blocks_counter(address), memory_order_relaxed);
}

/* Returns false if there is no memory. A forked child starts with no blocks. */
bool blocks_start(void);

/* Gives the table back. The gate is closed and empty. */
void blocks_stop(void);

/* Has the processor fetch what adding the block will need. */
void blocks_expect(const void *address);

/* Both keep errno. */
void blocks_add(const struct block *block);
struct block blocks_remove(const void *address);
