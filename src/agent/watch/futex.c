/* Locks and conditions that a program makes of futex calls through syscall(), as Rust's library
 * does. The calls are the same for both, and only the word tells them apart: a lock's is not zero
 * while it is held and falls at its release, whereas a condition's counts up, or is set. */
#include <linux/futex.h>

#include "agent/sampler/safe_read.h"
#include "agent/watch/waits.h"

enum { LARGEST_COUNTDOWN = 0xffff }; /* above that are the flags of a lock for many readers */

/* A count that falls and lets all its waiters go is a latch. */
static bool is_fall_of_lock(int32_t awaited, int32_t word, bool wakes_many)
{
    bool has_fallen = word == 0 || (word > 0 && word < awaited);
    return has_fallen && !(wakes_many && (uint32_t)awaited <= LARGEST_COUNTDOWN);
}

/* No other thread would wait on one of the program's thread-local variables, so the thread is
 * parked there, for whatever reason. The loader puts them between the thread pointer and the
 * agent's. */
static bool is_own_word(const void *futex)
{
    uintptr_t one = (uintptr_t)__builtin_thread_pointer(), other = (uintptr_t)&this_thread;
    return range_holds((struct range){MIN(one, other), MAX(one, other)}, (uintptr_t)futex);
}

/* The word's memory may be gone by the time of the call that wakes its waiters. */
static bool is_release(struct queue *queue, const void *futex, bool wakes_many)
{
    KEEP_ERRNO;
    GATE_PASS(is_open);
    int32_t word, awaited = (int32_t)queue->futex_value;
    if (!awaited)
        return false;
    /* An equal word has been waited on again since, and tells nothing. */
    if (is_open && safe_read_through_kernel(&word, (uintptr_t)futex, sizeof word) == sizeof word &&
        word != awaited)
        queue->is_lock = is_fall_of_lock(awaited, word, wakes_many);
    return queue->is_lock;
}

static __attribute__((noinline)) void before_wake(const void *futex, bool is_surely_lock,
                                                  bool wakes_many)
{
    struct queue *queue = waiters_find(futex);
    if (queue && (is_surely_lock || is_release(queue, futex, wakes_many)))
        waits_blame(queue, "futex", futex, NULL);
}

static __attribute__((noinline)) long timed_wait(bool is_surely_lock, const long *words)
{
    const void *futex = (const void *)words[0];
    struct wait wait;
    waits_begin(&wait, futex);
    if (wait.queue)
        wait.queue->futex_value = is_own_word(futex) ? 0 : words[2];
    long result = real_syscall(SYS_futex, words);
    bool has_waited = result == 0 || errno == ETIMEDOUT || errno == EINTR;
    bool is_lock =
        is_surely_lock || waits_has_seen_release(&wait) || (wait.queue && wait.queue->is_lock);
    if (has_waited)
        wait.entry = waits_find_entry(is_lock ? LEDGER_WAIT : LEDGER_CONDITION, "futex", futex);
    /* If the word had changed, its holder may be about to take the others' debt. */
    waits_end(&wait, has_waited && !is_lock ? WAIT_VOID : result ? WAIT_GIVEN_UP : WAIT_SERVED);
    return result;
}

static __attribute__((noinline)) long take_wait(long futex, long operation, long value, long until,
                                                long other, long mask)
{
    int command = (int)operation & FUTEX_CMD_MASK;
    return timed_wait(command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2,
                      (const long[]){futex, operation, value, until, other, mask});
}

long extension_futex(long futex, long operation, long value, long until, long other, long mask)
{
    int command = (int)operation & FUTEX_CMD_MASK;
    if (watch_is_counting(LEDGER_LOCKS)) {
        if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
            command == FUTEX_LOCK_PI2)
            return take_wait(futex, operation, value, until, other, mask);
        if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET || command == FUTEX_UNLOCK_PI)
            before_wake((const void *)futex, command == FUTEX_UNLOCK_PI, (int)value > 1);
    }
    return REAL(syscall)(SYS_futex, futex, operation, value, until, other, mask);
}
