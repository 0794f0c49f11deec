/* Tells a semaphore that serves as a lock from one that serves as a signal. A lock is posted by a
 * thread that has taken it; a signal starts at zero, or is posted by others. Takes no locks. */
#pragma once

#include <semaphore.h>

#include "agent/sampler/process.h"
#include "base/hash.h"

enum {
    SEMAPHORES_HISTORY_BITS = 13,
    /* A worker may take one job and post the next, but seldom so often in a row. */
    SEMAPHORES_FULL_DOUBT = 8,
};

/* A lock guards its own history. That of any other semaphore can lose an update, which the next few
 * posts make good. It stays true in a forked child. */
extern HIDDEN struct semaphore_history {
    const sem_t *semaphore; /* the latest that has wanted this place */
    uint64_t takers;        /* the bits of the threads that have not posted since */
    uint32_t doubt;         /* how many more posts by takers make it a lock */
} semaphores_histories[1 << SEMAPHORES_HISTORY_BITS];

extern HIDDEN _Thread_local uint64_t semaphores_own_bit; /* 0 until the thread has taken one */

/* Part of the C library's ABI, as semaphores may be shared. */
struct __attribute__((may_alias)) semaphore_layout {
    uint64_t state; /* the number of waiters, then 32 bits of value */
    int is_shared;  /* by processes */
};

static inline bool semaphores_is_shared(const sem_t *semaphore)
{
    return ((const struct semaphore_layout *)semaphore)->is_shared;
}

static inline bool semaphores_has_waiters(const sem_t *semaphore)
{
    return ((const volatile struct semaphore_layout *)semaphore)->state >> 32;
}

static inline struct semaphore_history *semaphores_history_of(const sem_t *semaphore)
{
    uint64_t hash = hash_number((uintptr_t)semaphore);
    return &semaphores_histories[hash >> (64 - SEMAPHORES_HISTORY_BITS)];
}

void semaphores_note_creation(const sem_t *semaphore, unsigned value);

/* Gives the semaphore a history and the thread a bit, if they lack them. */
void semaphores_prepare_taking(const sem_t *semaphore);

static ALWAYS_INLINE void semaphores_note_taking(const sem_t *semaphore)
{
    struct semaphore_history *history = semaphores_history_of(semaphore);
    if (!LIKELY(history->semaphore == semaphore && semaphores_own_bit))
        semaphores_prepare_taking(semaphore);
    history->takers |= semaphores_own_bit;
}

/* Returns whether the post releases a lock. */
static ALWAYS_INLINE bool semaphores_note_post(const sem_t *semaphore)
{
    struct semaphore_history *history = semaphores_history_of(semaphore);
    if (!LIKELY(history->semaphore == semaphore))
        return semaphores_is_shared(semaphore);
    uint32_t doubt = history->doubt;
    if (!LIKELY(history->takers & semaphores_own_bit))
        history->doubt = SEMAPHORES_FULL_DOUBT;
    else if (!LIKELY(!doubt))
        history->doubt = doubt - 1;
    history->takers &= ~semaphores_own_bit;
    return !history->doubt;
}

/* Whether the calling thread is about to wait for a lock, as far as is known before the post. */
bool semaphores_expect_lock(const sem_t *semaphore);
