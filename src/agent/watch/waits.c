#include "agent/watch/waits.h"

#include "agent/watch/handovers.h"
#include "agent/watch/owners.h"

/* A thread may take and release a lock thousands of times before a waiter has woken. Charging one
 * release in such a time samples those holders by how long they hold it, and spares the others the
 * walk. It also keeps a short holder from answering for the waking that a long one made needed. */
static const uint64_t blame_interval_ns = 20 * MICROSECOND;

_Thread_local struct taking waits_takings[1 << WAITS_TAKING_BITS];

/* Not inlined, or its variables would take up a small stack during the walk. */
static __attribute__((noinline)) void identify(struct watched_call *call, const void *lock)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)lock, &object) == 0)
        call->lock = (struct ledger_lock){LEDGER_LOCK_STATIC, (uintptr_t)lock};
    else if ((call->lock.address = (uintptr_t)owners_find(lock)))
        call->lock.place = LEDGER_LOCK_ALLOCATED;
    else
        call->lock.place = LEDGER_LOCK_ELSEWHERE;
}

struct ledger_entry *waits_find_entry(enum ledger_kind kind, const char *call, const void *lock)
{
    struct watched_call watched = {kind, call};
    identify(&watched, lock);
    return entries_find(&watched);
}

static void add(struct ledger_entry *entry, uint64_t wait_ns)
{
    if (!entry)
        return;
    entries_add(&entry->wait_ns, wait_ns);
    entries_add(&entry->count, 1);
}

void waits_begin(struct wait *wait, const void *lock)
{
    *wait = (struct wait){lock, .start_ns = clock_now_ns()};
    wait->queue = waiters_join(lock, wait->start_ns);
}

bool waits_has_seen_release(const struct wait *wait)
{
    return wait->queue && wait->queue->released_ns >= wait->start_ns;
}

/* The time since the release went on waking, for which that holder answers too. */
static void settle(const struct wait *wait, uint64_t debt_ns, uint64_t now_ns)
{
    struct queue *queue = wait->queue;
    if (!waits_has_seen_release(wait)) {
        /* The debt is also that of those who were there before it, and are still waking. */
        uint64_t own_ns = MIN(debt_ns, now_ns - wait->start_ns);
        bool has_holder = queue && queue->holder;
        uint64_t unseen_ns =
            (has_holder ? own_ns : debt_ns) - handovers_charge(wait->lock, now_ns - own_ns, now_ns);
        if (unseen_ns)
            add(waits_find_entry(LEDGER_UNSEEN_BLAME, NULL, wait->lock), unseen_ns);
        if (has_holder && debt_ns > own_ns)
            add(queue->holder, debt_ns - own_ns);
        return;
    }
    add(queue->holder, debt_ns);
    uint64_t due_ns = queue->due_ns;
    if (due_ns)
        atomic_compare_exchange_strong(&queue->due_ns, &due_ns, now_ns + blame_interval_ns);
}

void waits_end(const struct wait *wait, enum wait_outcome outcome)
{
    uint64_t now_ns = clock_now_ns(), debt_ns = now_ns - wait->start_ns;
    add(wait->entry, debt_ns);
    if (wait->queue)
        waiters_leave(now_ns);
    if (wait->queue && outcome != WAIT_GIVEN_UP)
        debt_ns = waiters_take_debt(wait->queue, now_ns);
    if (outcome == WAIT_SERVED)
        settle(wait, debt_ns, now_ns);
}

static ALWAYS_INLINE struct ledger_entry *find_holder(const char *call, const void *lock,
                                                      const void *taker)
{
    struct watched_call watched = {LEDGER_BLAME, call, .taker = taker};
    identify(&watched, lock);
    return entries_find(&watched);
}

void waits_hand_over(const char *call, const void *lock, const void *taker)
{
    if (watch_is_counting(LEDGER_LOCKS))
        handovers_offer(lock, find_holder(call, lock, taker));
}

void waits_blame(struct queue *queue, const char *call, const void *lock, const void *taker)
{
    if (!process_is_recorded())
        return;
    uint64_t now_ns = clock_now_ns();
    if (now_ns < queue->due_ns)
        return;
    queue->due_ns = now_ns + blame_interval_ns;
    uint64_t debt_ns = waiters_take_debt(queue, now_ns);
    struct ledger_entry *entry = find_holder(call, lock, taker);
    add(entry, debt_ns);
    queue->holder = entry;
    queue->released_ns = clock_now_ns(); /* for those who have come during the walk */
}

void extension_end_thread(void)
{
    waiters_abandon();
}
