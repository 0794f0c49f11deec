#include "agent/tracer/callees.h"

#include "agent/common/footprint.h"
#include "agent/tracer/contexts.h"
#include "agent/tracer/timeline.h"

enum {
    LOGS = 1024,
    LEAST_ROOM = 512,
    MOST_KEPT = CHANNEL_CALLEES / 4 * 3, /* by a compaction, so that the next is far off */
    PLACES = CHANNEL_CALLEES,
    NEARBY_STACK = 64 << 10,
};

/* Some calls of one context. */
struct sum {
    uint32_t node; /* 0 if the sum is to be removed */
    uint32_t calls;
    uint64_t ticks;
    uint64_t first_end, last_end;
};

struct callee_log {
    size_t count;
    size_t limit;        /* of the count; it is low while that will do, to spare the cache */
    uintptr_t busy_sp;   /* of the hook that is changing it, or 0 */
    uint64_t lost_ticks; /* a call that ended as late as this is missing */
    struct sum sums[CHANNEL_CALLEES]; /* by last_end */
    uint16_t places[PLACES];          /* by node: where its latest sum may be */
};

static struct pool {
    _Atomic bool is_taken[LOGS];
    struct callee_log logs[LOGS];
} * pool;

void callees_reserve(void)
{
    pool = footprint_map(NULL, sizeof *pool);
}

void callees_give_back(void)
{
    if (pool)
        footprint_unmap(pool, sizeof *pool);
}

void callees_start_thread(void)
{
    for (size_t i = 0; pool && !agent_thread.callees && i < LOGS; i++)
        if (!pool->is_taken[i] && !atomic_exchange(&pool->is_taken[i], true))
            agent_thread.callees = &pool->logs[i];
    if (agent_thread.callees)
        agent_thread.callees->count = agent_thread.callees->limit = agent_thread.callees->busy_sp =
            0;
}

void callees_end_thread(void)
{
    struct callee_log *log = agent_thread.callees;
    agent_thread.callees = NULL;
    if (log && agent_has_joined())
        pool->is_taken[log - pool->logs] = false;
}

void callees_lose(uint64_t now)
{
    struct callee_log *log = agent_thread.callees;
    if (log)
        log->lost_ticks = MAX(log->lost_ticks, now);
}

/* False in a signal handler that has interrupted a change. If the stack has shrunk since that
 * began, a handler has jumped away from it. */
HOT bool begin_change(struct callee_log *log, uint64_t now)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (!LIKELY(!log->busy_sp)) {
        callees_lose(now);
        if (sp - log->busy_sp >= NEARBY_STACK)
            return false;
        log->count = 0;
    }
    log->busy_sp = sp;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

HOT void end_change(struct callee_log *log)
{
    atomic_signal_fence(memory_order_seq_cst);
    log->busy_sp = 0;
}

/* Adds each sum that ends at `start_ticks` or later, and lies before `end`, to the last one of its
 * context. Returns where those sums begin, and in `kept` how many remain. */
static size_t merge_since(struct callee_log *log, size_t end, uint64_t start_ticks, size_t *kept)
{
    size_t at = end;
    for (*kept = 0; at && log->sums[at - 1].last_end >= start_ticks; at--) {
        struct sum *sum = &log->sums[at - 1];
        uint16_t *place = &log->places[sum->node % PLACES];
        struct sum *later = *place >= at && *place < end ? &log->sums[*place] : NULL;
        if (later && later->node == sum->node && sum->calls <= UINT32_MAX - later->calls) {
            later->calls += sum->calls;
            later->ticks += sum->ticks;
            later->first_end = MIN(later->first_end, sum->first_end);
            sum->node = 0;
        } else {
            *place = at - 1;
            ++*kept;
        }
    }
    return at;
}

static unsigned magnitude(const struct sum *sum)
{
    return 63 - __builtin_clzll(sum->ticks | 1);
}

/* Removes the lightest, so that at most `room` remain. Returns how many do. */
static size_t thin_out(struct sum *begin, const struct sum *end, size_t room)
{
    uint16_t counts[64] = {0};
    for (const struct sum *sum = begin; sum != end; sum++)
        counts[magnitude(sum)] += sum->node != 0;
    size_t kept = 0, least = COUNT_OF(counts);
    while (least && kept + counts[least - 1] <= room)
        kept += counts[--least];
    for (struct sum *sum = begin; sum != end; sum++) {
        if (!sum->node || magnitude(sum) >= least)
            continue;
        sum->node = 0;
        callees_lose(sum->last_end);
    }
    return kept;
}

static void close_gaps(struct callee_log *log, size_t begin)
{
    size_t count = begin;
    for (size_t at = begin; at < log->count; at++)
        if (log->sums[at].node)
            log->sums[count++] = log->sums[at];
    log->count = count;
}

/* Merges between the starts of the open calls. Each stretch may take half of the room that the
 * later ones leave, so that a long past crowds out no call that has just begun. */
static void merge_all(struct callee_log *log, uint32_t open, size_t room)
{
    for (size_t end = log->count, kept; end; open = contexts_parent(open)) {
        uint64_t start_ticks = open ? contexts_node(open)->start_ticks : 0;
        if (open && !start_ticks)
            continue;
        size_t begin = merge_since(log, end, start_ticks, &kept);
        room -= kept <= room / 2 ? kept : thin_out(log->sums + begin, log->sums + end, room / 2);
        end = begin;
    }
    close_gaps(log, 0);
}

static OUT_OF_LINE void compact(struct callee_log *log, uint32_t open)
{
    merge_all(log, open, SIZE_MAX);
    if (log->count > MOST_KEPT)
        merge_all(log, open, MOST_KEPT);
    log->limit = MIN(4 * log->count + LEAST_ROOM, CHANNEL_CALLEES);
}

void callees_add(uint32_t number, uint64_t start_ticks, uint64_t end_ticks)
{
    struct callee_log *log = agent_thread.callees;
    if (!begin_change(log, end_ticks))
        return;
    if (!LIKELY(log->count < log->limit))
        compact(log, contexts_parent(number));
    size_t at = log->count % CHANNEL_CALLEES;
    log->sums[at] = (struct sum){number, 1, end_ticks - start_ticks, end_ticks, end_ticks};
    log->count = at + 1;
    end_change(log);
}

/* Not so for what another coroutine, or a signal handler on another stack, did meanwhile. */
static bool is_below(uint32_t number, uint32_t outer)
{
    while (number > outer)
        number = contexts_parent(number);
    return number == outer;
}

/* Returns whether all is there. A sum can begin before a call that was suspended. */
static bool post_sums(struct callee_log *log, uint32_t number, uint64_t start_ticks)
{
    bool is_whole = log->lost_ticks < start_ticks;
    size_t begin = merge_since(log, log->count, start_ticks, &(size_t){0});
    for (struct sum *sum = log->sums + begin; sum < log->sums + log->count; sum++) {
        if (sum->node == number || !is_below(sum->node, number))
            continue;
        if (sum->first_end < start_ticks) {
            is_whole = false;
        } else {
            timeline_add(sum->node, sum->calls, CHANNEL_EVENT_CALLEE_CALLS);
            timeline_add(sum->node, sum->ticks, CHANNEL_EVENT_CALLEE_TICKS);
        }
        sum->node = 0;
    }
    close_gaps(log, begin);
    return is_whole;
}

void callees_post(uint32_t number, uint64_t start_ticks, uint64_t end_ticks)
{
    struct callee_log *log = agent_thread.callees;
    bool is_shared = contexts_node(number)->traits & CHANNEL_NODE_REENTERED;
    if (!log || is_shared || !begin_change(log, end_ticks))
        return;
    if (post_sums(log, number, start_ticks))
        timeline_add(number, end_ticks, CHANNEL_EVENT_ALL_CALLEES);
    end_change(log);
}
