/* Counts allocations, for the wrappers of the malloc family and of C++ new.
 *
 * Blocks of the interval's size or more are all counted. The bytes of the smaller ones are cut into
 * stretches of that size, and one byte is picked at random in each: its block stands for the whole
 * stretch. That has no bias, whatever the pattern of sizes, and less noise than a Poisson process.
 */
#pragma once

#include "agent/watch/blocks.h"
#include "agent/watch/owners.h"

struct heap_thread {
    int64_t until_pick;  /* bytes, with the picked one */
    uint32_t after_pick; /* the rest of its stretch */
    uint64_t random;     /* 0 until the first pick is made */
    uintptr_t latest;    /* block that was seen; inverted, or a leak checker would find it here */
    const void *caller;  /* of the operator new that is running; or NULL */
};

extern HIDDEN _Thread_local struct heap_thread heap_thread;
extern HIDDEN uint32_t heap_interval;

/* Returns false if there is no memory. Takes a bit for each topic that is wanted. */
bool heap_start(uint32_t topics);

/* Locks are named by the blocks that they are in. */
#define HEAP_TOPICS (1 << LEDGER_HEAP | 1 << LEDGER_LOCKS)

static inline bool heap_is_watched(void)
{
    return watch.topics & HEAP_TOPICS;
}

/* Whether a function belongs to the library that has malloc. */
bool heap_is_allocator(const void *function);

void heap_count(const void *address, size_t size);

/* Goes before each call to the allocator. */
static ALWAYS_INLINE void heap_expect(void)
{
    heap_thread.latest = 0;
}

/* Goes after it. One function of an allocator may call another, whose wrapper has then seen the
 * block. */
static ALWAYS_INLINE void *heap_see(void *block, size_t size)
{
    if (!block || ~(uintptr_t)block == heap_thread.latest)
        return block;
    heap_thread.latest = ~(uintptr_t)block;
    if (watch_has(LEDGER_LOCKS))
        owners_add(block, size, heap_thread.caller ?: __builtin_return_address(0));
    if (watch_has(LEDGER_HEAP) &&
        !LIKELY(size < heap_interval && (heap_thread.until_pick -= (int64_t)(size ?: 1)) > 0))
        heap_count(block, size);
    return block;
}

/* Goes before a block is freed, since another thread may then get its address. */
static ALWAYS_INLINE struct block heap_forget(const void *block)
{
    if (watch_has(LEDGER_LOCKS))
        owners_remove(block);
    return watch_has(LEDGER_HEAP) && blocks_may_have(block) ? blocks_remove(block)
                                                            : (struct block){0};
}
