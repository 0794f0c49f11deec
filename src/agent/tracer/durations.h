/* How long each call takes: counts it in its function's histogram, and posts it if it is slow.
 *
 * A context has one call open at a time, and holds its start. Coroutines can break that rule; then
 * the start comes from the frame's mark. */
#pragma once

#include "agent/tracer/frames.h"

/* The node is this thread's. */
void durations_add(uint32_t number, uint64_t start_ticks, uint64_t end_ticks);

/* The mark is NULL for an inlined call. */
HOT void durations_begin(uint32_t number, struct mark *mark, uint64_t now)
{
    struct channel_node *node = contexts_node(number);
    if (!LIKELY(!node->start_ticks))
        node->traits |= CHANNEL_NODE_REENTERED;
    node->start_ticks = now;
    if (LIKELY(mark))
        mark->start_ticks = now;
}

/* The node is this thread's, and the mark is that of the frame which it is in. */
HOT void durations_end(uint32_t number, const struct mark *mark, uint64_t now)
{
    struct channel_node *node = contexts_node(number);
    uint64_t start_ticks = node->start_ticks;
    if (!LIKELY(!(node->traits & CHANNEL_NODE_REENTERED)))
        start_ticks = node->traits & CHANNEL_NODE_INLINED ? 0 : mark->start_ticks;
    node->start_ticks = 0;
    if (LIKELY(start_ticks))
        durations_add(number, start_ticks, now);
}

/* The outer context goes on. If the innermost lies below it, an exception or a jump has left the
 * calls between the two, and this ends them: as CHANNEL_EVENT_UNWOUND or CHANNEL_EVENT_UNFINISHED.
 */
void durations_end_between(uint32_t outer, uint32_t innermost, uint64_t end_ticks,
                           enum channel_event_kind how);
