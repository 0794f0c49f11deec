/* Counts waits, and charges those for locks to their holders. All of it keeps errno. */
#pragma once

#include "agent/watch/waiters.h"

/* Where a thread took a lock. Its stack is not walked then, since nearly no lock is waited for. */
struct taking {
    const void *lock;
    const void *caller; /* a return address */
    const void *frame;  /* the caller's stack pointer */
};

enum { WAITS_TAKING_BITS = 3 };

extern HIDDEN _Thread_local struct taking waits_takings[1 << WAITS_TAKING_BITS];

static inline struct taking *waits_taking_of(const void *lock)
{
    return &waits_takings[hash_number((uintptr_t)lock) >> (64 - WAITS_TAKING_BITS)];
}

struct wait {
    const void *lock;
    struct ledger_entry *entry; /* or NULL */
    struct queue *queue;        /* or NULL */
    uint64_t start_ns;
};

enum wait_outcome {
    WAIT_SERVED,
    WAIT_GIVEN_UP, /* the holder has yet to release the lock */
    WAIT_VOID,     /* there was no wait for a lock */
};

/* The entry of the calling thread's stack, the call and the lock or condition; or NULL. */
struct ledger_entry *waits_find_entry(enum ledger_kind kind, const char *call, const void *lock);

/* For a lock. The wait has no entry yet. */
void waits_begin(struct wait *wait, const void *lock);

/* Whether a release has been charged since it began. */
bool waits_has_seen_release(const struct wait *wait);

/* Adds it to its entry, if it has one. */
void waits_end(const struct wait *wait, enum wait_outcome outcome);

/* Charges the debt to the calling thread, which is about to release the lock. `taker` is a return
 * address, as in a ledger_notice. */
void waits_blame(struct queue *queue, const char *call, const void *lock, const void *taker);

/* Likewise for waiters that may be in other processes, which charge it once they have the lock. */
void waits_hand_over(const char *call, const void *lock, const void *taker);
