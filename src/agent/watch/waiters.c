#include "agent/watch/waiters.h"

/* A debt is in ticks, in the bits above the count. That holds 26 days. */
enum { TICK_BITS = 4, COUNT_MASK = (1 << WAITERS_COUNT_BITS) - 1 };

struct waiters_row *waiters_rows;
static const size_t table_size = sizeof *waiters_rows << WAITERS_ROW_BITS;

static _Thread_local _Atomic uint32_t own_place; /* the number of its queue plus one; or 0 */

static void after_fork_in_child(void)
{
    KEEP_ERRNO;
    own_place = 0;
    if (!gate_is_closed)
        watch_wipe(waiters_rows, table_size);
}

bool waiters_start(void)
{
    waiters_rows = watch_reserve(table_size);
    return waiters_rows && pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
}

static uint64_t ticks_of(uint64_t time_ns)
{
    return time_ns >> TICK_BITS << WAITERS_COUNT_BITS;
}

/* Threads read the clock in one order and get here in another, so a debt can be a little below 0.
 */
uint64_t waiters_take_debt(struct queue *queue, uint64_t now_ns)
{
    uint64_t debt = queue->debt;
    int64_t owed;
    do
        owed = (debt & COUNT_MASK) * ticks_of(now_ns) + (debt & ~(uint64_t)COUNT_MASK);
    while (!atomic_compare_exchange_weak(&queue->debt, &debt, debt - owed));
    return owed > 0 ? (uint64_t)owed >> WAITERS_COUNT_BITS << TICK_BITS : 0;
}

/* The way of the lock's own queue, or of one that is now; -1 if there is none. */
static int enter(struct waiters_row *row, const void *lock, uint64_t now_ns)
{
    for (;;) {
        int way = -1;
        uint64_t key = 0;
        for (int i = 0; i < WAITERS_WAYS && (way < 0 || !waiters_is_key_of(key, lock)); i++) {
            uint64_t other = row->keys[i];
            if (waiters_is_key_of(other, lock) || (way < 0 && !(other & COUNT_MASK)))
                way = i, key = other;
        }
        if (way < 0 || (key & COUNT_MASK) == COUNT_MASK)
            return -1;
        bool is_own = waiters_is_key_of(key, lock);
        uint64_t entered = (is_own ? key : (uintptr_t)lock << WAITERS_COUNT_BITS) + 1;
        if (!atomic_compare_exchange_strong(&row->keys[way], &key, entered))
            continue;
        if (!is_own) {
            waiters_take_debt(&row->queues[way], now_ns);
            row->queues[way].holder = NULL;
            row->queues[way].is_lock = false;
        }
        return way;
    }
}

struct queue *waiters_join(const void *lock, uint64_t now_ns)
{
    waiters_abandon();
    struct waiters_row *row = waiters_row_of(lock);
    int way = enter(row, lock, now_ns);
    if (way < 0)
        return NULL;
    struct queue *queue = &row->queues[way];
    queue->due_ns = 0;
    queue->debt += 1 - ticks_of(now_ns);
    own_place = (row - waiters_rows) * WAITERS_WAYS + way + 1;
    return queue;
}

static struct queue *leave(uint64_t now_ns)
{
    uint32_t place = atomic_exchange(&own_place, 0);
    if (!place--)
        return NULL;
    struct waiters_row *row = &waiters_rows[place / WAITERS_WAYS];
    struct queue *queue = &row->queues[place % WAITERS_WAYS];
    queue->debt -= 1 - ticks_of(now_ns);
    row->keys[place % WAITERS_WAYS]--;
    return queue;
}

void waiters_leave(uint64_t now_ns)
{
    leave(now_ns);
}

/* Nothing tells when it stopped waiting, so the debt is void. */
void waiters_abandon(void)
{
    uint64_t now_ns = own_place ? clock_now_ns() : 0;
    struct queue *queue = leave(now_ns);
    if (queue)
        waiters_take_debt(queue, now_ns);
}
