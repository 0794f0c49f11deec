#include "trace/timeline.h"

#include "base/range.h"
#include "launch/doorbell.h"

enum { LEAST_SHARE = 1000 };

struct open_call {
    uint64_t start_ticks; /* 0 if it is not open */
    uint32_t outer;       /* the call that was innermost before it */
};

struct thread_calls {
    uint32_t innermost;  /* the node */
    uint64_t seen_ticks; /* of the last entry or end */

    /* Those of the slow call that is being posted. */
    uint32_t poster;
    bool has_all_callees;
    VECTOR(struct profile_callee) callees;
    VECTOR(uint64_t) paths; /* of each */
};

static void forget_callees(struct thread_calls *thread)
{
    vector_deinit(&thread->callees);
    vector_deinit(&thread->paths);
    *thread = (struct thread_calls){thread->innermost, thread->seen_ticks};
}

void trace_timeline_deinit(struct trace_timeline *timeline)
{
    vector_deinit(&timeline->calls);
    VECTOR_EACH(thread, &timeline->threads)
        forget_callees(thread);
    vector_deinit(&timeline->threads);
}

static uint64_t to_ns(struct trace_timeline *timeline, uint64_t ticks)
{
    if (!timeline->tick_ns)
        timeline->tick_ns = trace_clock_tick_ns(timeline->clock);
    double ns = ticks * timeline->tick_ns;
    return ns < (double)INT64_MAX ? ns : 0;
}

static uint64_t ns_since_start(struct trace_timeline *timeline, uint64_t ticks)
{
    uint64_t start = timeline->clock->start_ticks;
    return to_ns(timeline, MAX(ticks, start) - start);
}

/* The call says how it ended, and what its callees are. Its node is the channel's. */
static void add(struct trace_timeline *timeline, struct profile_call call, struct range ticks,
                const struct profile_callee *callees)
{
    const struct trace_context *context = trace_tree_context(timeline->tree, call.node);
    call.start_ns = ns_since_start(timeline, ticks.start);
    call.duration_ns = MAX(ns_since_start(timeline, ticks.end), call.start_ns) - call.start_ns;
    if (!context || !context->is_kept || call.duration_ns < timeline->slower_than_ns)
        return;
    call.node = context->node;
    call.thread = trace_tree_thread(timeline->tree, context->thread);
    profile_write_call(timeline->tree->objects->pipeline->log.writer, &call, callees);
    timeline->written_count++;
}

void trace_timeline_add_unfinished(struct trace_timeline *timeline, uint32_t node,
                                   uint64_t start_ticks, uint64_t end_ticks)
{
    add(timeline, (struct profile_call){.node = node, .end = PROFILE_CALL_UNFINISHED},
        (struct range){start_ticks, end_ticks}, NULL);
}

/* Reports add up the contexts that differ only in their call sites, so those stay or go together.
 */
static void drop_light_callees(struct thread_calls *thread, uint64_t least_ns)
{
    AUTO(map_deinit) struct map firsts = {0}; /* by path */
    AUTO_FREE uint64_t *totals_ns = xcalloc(thread->callees.count, sizeof *totals_ns);
    for (size_t i = 0; i < thread->callees.count; i++)
        totals_ns[map_intern(&firsts, thread->paths.items[i], i)] +=
            thread->callees.items[i].duration_ns;
    size_t kept = 0;
    for (size_t i = 0; i < thread->callees.count; i++)
        if (totals_ns[map_get(&firsts, thread->paths.items[i])] >= least_ns)
            thread->callees.items[kept++] = thread->callees.items[i];
    thread->callees.count = kept;
}

static void end_innermost(struct trace_timeline *timeline, struct thread_calls *thread,
                          uint64_t ticks, enum profile_call_end end)
{
    struct open_call *open = &timeline->calls.items[thread->innermost];
    struct profile_call call = {.node = thread->innermost, .end = end};
    if (thread->poster == call.node) {
        drop_light_callees(thread, to_ns(timeline, ticks - open->start_ticks) / LEAST_SHARE);
        call.callee_count = thread->callees.count;
        call.has_all_callees = thread->has_all_callees;
    }
    add(timeline, call, (struct range){open->start_ticks, ticks}, thread->callees.items);
    if (thread->poster == call.node)
        forget_callees(thread);
    open->start_ticks = 0;
    thread->innermost = open->outer;
}

static bool is_open(const struct trace_timeline *timeline, uint32_t node)
{
    return node < timeline->calls.count && timeline->calls.items[node].start_ticks;
}

/* Calls that a jump has left, or whose coroutine is suspended, show when an outer one goes on. */
static void cut_down_to(struct trace_timeline *timeline, struct thread_calls *thread, uint32_t node)
{
    while (thread->innermost != node)
        end_innermost(timeline, thread, thread->seen_ticks, PROFILE_CALL_UNFINISHED);
}

static void take_end(struct trace_timeline *timeline, struct thread_calls *thread, uint32_t node,
                     uint64_t ticks, enum profile_call_end end)
{
    if (is_open(timeline, node)) {
        cut_down_to(timeline, thread, node);
        end_innermost(timeline, thread, ticks, end);
    }
    thread->seen_ticks = ticks;
}

static void take_entry(struct trace_timeline *timeline, struct thread_calls *thread, uint32_t node,
                       uint64_t ticks)
{
    const struct trace_context *contexts = timeline->tree->contexts.items;
    uint32_t parent = contexts[node].parent;
    take_end(timeline, thread, node, thread->seen_ticks, PROFILE_CALL_UNFINISHED);
    if (is_open(timeline, parent) && contexts[parent].thread == contexts[node].thread)
        cut_down_to(timeline, thread, parent);
    timeline->calls.items[node] = (struct open_call){ticks, thread->innermost};
    thread->innermost = node;
    thread->seen_ticks = ticks;
}

static void take_callee(struct trace_timeline *timeline, struct thread_calls *thread,
                        const struct trace_context *context, uint64_t amount,
                        enum channel_event_kind kind)
{
    struct profile_callee *last = thread->callees.count ? vector_last(&thread->callees) : NULL;
    thread->poster = thread->innermost;
    thread->has_all_callees |= kind == CHANNEL_EVENT_ALL_CALLEES;
    if (!context->is_kept)
        return;
    if (kind == CHANNEL_EVENT_CALLEE_TICKS && last && last->node == context->node)
        last->duration_ns = to_ns(timeline, amount);
    if (kind == CHANNEL_EVENT_CALLEE_CALLS && thread->callees.count < CHANNEL_CALLEES) {
        vector_push(&thread->callees, (struct profile_callee){amount, .node = context->node});
        vector_push(&thread->paths, context->path);
    }
}

static void take(struct trace_timeline *timeline, uint32_t node, uint64_t ticks,
                 enum channel_event_kind kind)
{
    static const enum profile_call_end ends[] = {
        [CHANNEL_EVENT_RETURN] = PROFILE_CALL_RETURNED,
        [CHANNEL_EVENT_UNWOUND] = PROFILE_CALL_UNWOUND,
        [CHANNEL_EVENT_UNFINISHED] = PROFILE_CALL_UNFINISHED,
    };
    const struct trace_context *context = trace_tree_context(timeline->tree, node);
    if (!context || kind > CHANNEL_EVENT_ALL_CALLEES || (!ticks && kind < COUNT_OF(ends))) {
        timeline->tree->objects->reader->is_damaged = true;
        return;
    }
    while (timeline->calls.count <= node)
        vector_push(&timeline->calls, (struct open_call){0});
    while (timeline->threads.count <= context->thread)
        vector_push(&timeline->threads, (struct thread_calls){0});
    struct thread_calls *thread = &timeline->threads.items[context->thread];
    if (kind == CHANNEL_EVENT_ENTRY)
        take_entry(timeline, thread, node, ticks);
    else if (kind < COUNT_OF(ends))
        take_end(timeline, thread, node, ticks, ends[kind]);
    else
        take_callee(timeline, thread, context, ticks, kind);
}

/* Returns false if the next event is not there yet, or never will be. */
static bool take_next(struct trace_timeline *timeline)
{
    struct trace_reader *reader = timeline->tree->objects->reader;
    const volatile struct channel_event *event =
        &reader->channel->events[timeline->position % CHANNEL_EVENTS];
    uint32_t stamp = event->stamp;
    enum channel_event_kind kind = stamp % CHANNEL_EVENT_KINDS;
    if (stamp != channel_event_stamp(timeline->position, kind)) {
        reader->is_damaged |= channel_event_is_filled(timeline->position, stamp);
        return false;
    }
    take(timeline, event->node, event->ticks, kind);
    return true;
}

void trace_timeline_drain(struct trace_timeline *timeline)
{
    struct channel *channel = timeline->tree->objects->reader->channel;
    uint64_t start = timeline->position;
    while (timeline->position < start + CHANNEL_EVENTS && take_next(timeline))
        timeline->position++;
    if (channel->events_taken != timeline->position) {
        channel->events_taken = timeline->position;
        doorbell_raise(&channel->drains);
    }
}

void trace_timeline_finish(struct trace_timeline *timeline)
{
    struct trace_reader *reader = timeline->tree->objects->reader;
    uint64_t hint = reader->channel->events_hint;
    trace_timeline_drain(timeline);
    reader->is_damaged |= hint > timeline->position;
    for (size_t number = 0; number < timeline->threads.count; number++) {
        struct channel_thread thread;
        uint64_t end_ticks = trace_reader_thread(reader, number, &thread) ? thread.last_ticks : 0;
        timeline->threads.items[number].seen_ticks = end_ticks;
        cut_down_to(timeline, &timeline->threads.items[number], 0);
    }
}
