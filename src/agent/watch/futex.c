/* Locks and conditions that a program makes of futex calls through syscall(), as Rust's library
 * does. The calls are the same for both, and only the word tells them apart: a lock's is not zero
 * while it is held and falls at its release, whereas a condition's counts up, or is set. */
#include <linux/futex.h>

#include "agent/sampler/safe_read.h"
#include "agent/watch/waits.h"

/* The word's memory may be gone by the time of the call that wakes its waiters. */
static bool is_release(struct queue *queue, const void *futex)
{
    KEEP_ERRNO;
    GATE_PASS(is_open);
    int32_t word, awaited = (int32_t)queue->futex_value;
    if (!awaited)
        return false;
    /* An equal word has been waited on again since, and tells nothing. */
    if (is_open && safe_read_through_kernel(&word, (uintptr_t)futex, sizeof word) == sizeof word &&
        word != awaited)
        queue->is_futex_lock = word == 0 || (word > 0 && word < awaited);
    return queue->is_futex_lock;
}

static __attribute__((noinline)) void before_wake(const void *futex, bool is_surely_lock)
{
    struct queue *queue = waiters_find(futex);
    if (queue && (is_surely_lock || is_release(queue, futex)))
        waits_blame(queue, "futex", futex, NULL);
}

static __attribute__((noinline)) long timed_wait(bool is_surely_lock, const long *words)
{
    const void *futex = (const void *)words[0];
    struct wait wait;
    waits_begin(&wait, futex);
    if (wait.queue)
        wait.queue->futex_value = words[2];
    long result = real_syscall(SYS_futex, words);
    bool has_waited = result == 0 || errno == ETIMEDOUT || errno == EINTR;
    bool is_lock = is_surely_lock || waits_has_seen_release(&wait) ||
                   (wait.queue && wait.queue->is_futex_lock);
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
            before_wake((const void *)futex, command == FUTEX_UNLOCK_PI);
    }
    return REAL(syscall)(SYS_futex, futex, operation, value, until, other, mask);
}
