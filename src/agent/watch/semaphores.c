#include "agent/watch/semaphores.h"

struct semaphore_history semaphores_histories[1 << SEMAPHORES_HISTORY_BITS];
_Thread_local uint64_t semaphores_own_bit;

static _Thread_local const sem_t *latest_created;

void semaphores_note_creation(const sem_t *semaphore, unsigned value)
{
    *semaphores_history_of(semaphore) =
        (struct semaphore_history){semaphore, .doubt = value ? 0 : SEMAPHORES_FULL_DOUBT};
    latest_created = semaphore;
}

void semaphores_prepare_taking(const sem_t *semaphore)
{
    static _Atomic unsigned thread_count;
    struct semaphore_history *history = semaphores_history_of(semaphore);
    if (history->semaphore != semaphore)
        *history = (struct semaphore_history){semaphore};
    if (semaphores_own_bit)
        return;
    semaphores_own_bit = UINT64_C(1) << thread_count++ % 64;
    /* A new thread that begins by making one and taking it holds that for life, to be joined by. */
    if (semaphore == latest_created && this_thread.tid != process.pid)
        history->doubt = SEMAPHORES_FULL_DOUBT;
}

/* A thread that waits for what it has taken itself expects a signal. But other processes' posts are
 * not in the history, so a shared semaphore that did not start at zero is taken for a lock. */
bool semaphores_expect_lock(const sem_t *semaphore)
{
    const struct semaphore_history *history = semaphores_history_of(semaphore);
    bool is_shared = semaphores_is_shared(semaphore);
    if (history->semaphore != semaphore)
        return is_shared;
    return !history->doubt && (is_shared || !(history->takers & semaphores_own_bit));
}
