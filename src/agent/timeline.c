#include "agent/timeline.h"

#include "agent/agent.h"
#include "agent/connection.h"
#include "agent/contexts.h"

static bool has_room(uint64_t position)
{
    return position < agent.channel->events_taken + CHANNEL_EVENTS;
}

static void await_room(void *context)
{
    struct channel *channel = agent.channel;
    for (uint32_t round = channel->event_round;
         !has_room(*(uint64_t *)context) &&
         connection_await(channel, &channel->event_round, round);)
        round = channel->event_round;
}

void timeline_add(uint32_t node, uint64_t ticks, bool is_return)
{
    struct channel *channel = agent.channel;
    if (node && contexts_node(node)->thread != agent_thread.number)
        node = contexts_adopt(node);
    if (!node || channel->is_closed || agent_thread.shared->is_hidden)
        return;
    uint64_t position = channel->events_claimed++;
    if (!has_room(position))
        agent_run_aside(await_room, &position);
    if (!has_room(position))
        return;
    struct channel_event *event = &channel->events[position % CHANNEL_EVENTS];
    event->ticks = ticks;
    event->node = node;
    atomic_store_explicit(&event->stamp, channel_event_stamp(position, is_return),
                          memory_order_release);
}
