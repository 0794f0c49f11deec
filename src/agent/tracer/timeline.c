#include "agent/tracer/timeline.h"

#include "agent/common/connection.h"
#include "agent/tracer/aside.h"
#include "agent/tracer/contexts.h"

static bool has_room(uint64_t position)
{
    return position < agent.channel->events_taken + CHANNEL_EVENTS;
}

static void await_room(void *context)
{
    struct channel *channel = agent.channel;
    for (uint32_t round = channel->drains;
         !has_room(*(uint64_t *)context) && connection_await(channel, &channel->drains, round);)
        round = channel->drains;
}

/* False if another event has taken the place. */
HOT bool fill(uint64_t position, struct channel_event event)
{
    struct channel_event *place = &agent.channel->events[position % CHANNEL_EVENTS];
    union {
        struct channel_event event;
        uint64_t words[2];
    } old = {{place->ticks, place->node, place->stamp}}, fresh = {event};
    return !channel_event_is_filled(position, old.event.stamp) &&
           hook_replace_pair(place, old.words, fresh.words);
}

void timeline_add(uint32_t node, uint64_t ticks, enum channel_event_kind kind)
{
    struct channel *channel = agent.channel;
    if (node && !contexts_is_own(node))
        node = contexts_adopt(node);
    if (!node || channel->is_closed || agent_thread.shared->is_hidden)
        return;
    uint64_t position = channel->events_hint, taken = channel->events_taken;
    for (position = MAX(position, taken);; position++) {
        if (!has_room(position))
            agent_run_aside(await_room, &position);
        if (!has_room(position))
            return;
        if (fill(position,
                 (struct channel_event){ticks, node, channel_event_stamp(position, kind)}))
            break;
    }
    atomic_store_explicit(&channel->events_hint, position + 1, memory_order_relaxed);
}
