#include "trace/timeline.h"

#include "trace/channel.h"

struct open_call {
    uint64_t start_ticks; /* 0 if it is not open */
    uint32_t outer;       /* the call that was innermost before it */
};

void trace_timeline_deinit(struct trace_timeline *timeline)
{
    vector_deinit(&timeline->calls);
    vector_deinit(&timeline->innermost);
}

static uint64_t ns_since_start(const struct trace_timeline *timeline, uint64_t ticks)
{
    uint64_t start = timeline->clock->start_ticks;
    double ns = (MAX(ticks, start) - start) * timeline->tick_ns;
    return ns < (double)INT64_MAX ? ns : 0;
}

void trace_timeline_add(struct trace_timeline *timeline, uint32_t node, uint64_t start_ticks,
                        uint64_t end_ticks)
{
    if (!timeline->tick_ns)
        timeline->tick_ns = trace_clock_tick_ns(timeline->clock);
    const struct trace_context *context = trace_tree_context(timeline->tree, node);
    uint64_t start_ns = ns_since_start(timeline, start_ticks);
    uint64_t duration_ns = MAX(ns_since_start(timeline, end_ticks), start_ns) - start_ns;
    if (!context || !context->is_kept || duration_ns < timeline->slower_than_ns)
        return;
    profile_write_call(timeline->tree->objects->pipeline->log.writer,
                       &(struct profile_call){start_ns, duration_ns, context->node,
                                              trace_tree_thread(timeline->tree, context->thread)});
    timeline->written_count++;
}

static void end_innermost(struct trace_timeline *timeline, uint32_t *innermost, uint64_t ticks)
{
    struct open_call *call = &timeline->calls.items[*innermost];
    trace_timeline_add(timeline, *innermost, call->start_ticks, ticks);
    call->start_ticks = 0;
    *innermost = call->outer;
}

static bool is_open(const struct trace_timeline *timeline, uint32_t node)
{
    return node < timeline->calls.count && timeline->calls.items[node].start_ticks;
}

/* Calls that a jump has left, or whose coroutine is suspended, end when an outer one goes on. */
static void take(struct trace_timeline *timeline, uint32_t node, uint64_t ticks, bool is_return)
{
    const struct trace_context *context = trace_tree_context(timeline->tree, node);
    if (!context || !ticks) {
        timeline->tree->objects->reader->is_damaged = true;
        return;
    }
    uint32_t parent = context->parent, thread = context->thread;
    while (timeline->calls.count <= node)
        vector_push(&timeline->calls, (struct open_call){0});
    while (timeline->innermost.count <= thread)
        vector_push(&timeline->innermost, 0);
    uint32_t *innermost = &timeline->innermost.items[thread];
    while (is_open(timeline, node))
        end_innermost(timeline, innermost, ticks);
    if (is_return)
        return;
    if (is_open(timeline, parent) && timeline->tree->contexts.items[parent].thread == thread)
        while (*innermost != parent)
            end_innermost(timeline, innermost, ticks);
    timeline->calls.items[node] = (struct open_call){ticks, *innermost};
    *innermost = node;
}

/* Returns false if the next event is not there yet, or never will be. */
static bool take_next(struct trace_timeline *timeline)
{
    struct trace_reader *reader = timeline->tree->objects->reader;
    const volatile struct channel_event *event =
        &reader->channel->events[timeline->position % CHANNEL_EVENTS];
    uint32_t stamp = event->stamp;
    bool is_return = stamp & 1;
    if (stamp != channel_event_stamp(timeline->position, is_return)) {
        reader->is_damaged |= channel_event_is_filled(timeline->position, stamp);
        return false;
    }
    take(timeline, event->node, event->ticks, is_return);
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
        trace_channel_raise(&channel->drains);
    }
}

void trace_timeline_finish(struct trace_timeline *timeline)
{
    struct trace_reader *reader = timeline->tree->objects->reader;
    uint64_t hint = reader->channel->events_hint;
    trace_timeline_drain(timeline);
    reader->is_damaged |= hint > timeline->position;
    for (size_t number = 0; number < timeline->innermost.count; number++) {
        struct channel_thread thread;
        uint64_t end_ticks = trace_reader_thread(reader, number, &thread) ? thread.last_ticks : 0;
        while (timeline->innermost.items[number])
            end_innermost(timeline, &timeline->innermost.items[number], end_ticks);
    }
}
