/* Who waits for which lock, so that each moment of a wait is charged to the holder that caused it.
 *
 * The waiters of a lock run up a debt: their number times the time that passes. A thread that
 * releases the lock takes that debt on its own stack. Takes no locks, and keeps errno. */
#pragma once

#include "agent/watch/entries.h"
#include "base/hash.h"

enum { WAITERS_ROW_BITS = 10, WAITERS_WAYS = 4, WAITERS_COUNT_BITS = 16 };

/* The waiters of one lock. */
struct queue {
    _Atomic uint64_t debt;        /* less what the time that has passed adds; then their number */
    _Atomic uint64_t due_ns;      /* a release before then is not charged; 0 after an arrival */
    _Atomic uint64_t released_ns; /* the last that was charged */
    struct ledger_entry *_Atomic holder; /* the stack of that */
    _Atomic uint32_t futex_value;        /* that the latest sleeps on; 0 is no lock's */
    _Atomic bool is_lock;                /* of a futex or a semaphore, by the latest sign */
};

extern HIDDEN struct waiters_row {
    /* A lock's address, then the number of its waiters. Another may take one that has none. */
    _Alignas(64) _Atomic uint64_t keys[WAITERS_WAYS];
    _Alignas(64) struct queue queues[WAITERS_WAYS];
} * waiters_rows;

/* Returns false if there is no memory. A forked child starts with no waiters. */
bool waiters_start(void);

static inline struct waiters_row *waiters_row_of(const void *lock)
{
    return &waiters_rows[hash_number((uintptr_t)lock) >> (64 - WAITERS_ROW_BITS)];
}

static inline bool waiters_is_key_of(uint64_t key, const void *lock)
{
    return (key ^ (uintptr_t)lock << WAITERS_COUNT_BITS) >> WAITERS_COUNT_BITS == 0;
}

/* NULL unless the lock has waiters, or the debt of some that gave up. Quick. */
static ALWAYS_INLINE struct queue *waiters_find(const void *lock)
{
    struct waiters_row *row = waiters_row_of(lock);
#pragma GCC unroll 4
    for (int i = 0; i < WAITERS_WAYS; i++)
        if (waiters_is_key_of(row->keys[i], lock) && row->queues[i].debt)
            return &row->queues[i];
    return NULL;
}

/* Makes the calling thread a waiter. NULL if too many other locks have some. */
struct queue *waiters_join(const void *lock, uint64_t now_ns);

/* Ends that, if it has not ended. The debt stays. */
void waiters_leave(uint64_t now_ns);

/* Clears the debt, and returns it in nanoseconds. */
uint64_t waiters_take_debt(struct queue *queue, uint64_t now_ns);

/* Ends a wait that the thread has left by a jump, or by being cancelled. */
void waiters_abandon(void);
