/* Pairs the entries and returns in the channel's ring, and writes each call as it ends. */
#pragma once

#include "trace/clock.h"
#include "trace/tree.h"

struct trace_timeline {
    struct trace_tree *tree;
    const struct trace_clock *clock;
    double tick_ns; /* fixed at the first event, so that calls nest */
    uint64_t position;
    VECTOR(struct open_call) calls; /* by the channel's node, which is open only once at a time */
    VECTOR(uint32_t) innermost;     /* the node, by the channel's thread */
    uint64_t written_count;
};

void trace_timeline_deinit(struct trace_timeline *timeline);

/* Takes the events that are there, and lets agents that wait for room go on. */
void trace_timeline_drain(struct trace_timeline *timeline);

/* Takes the last events, and ends the calls that never returned at their thread's last hook. */
void trace_timeline_finish(struct trace_timeline *timeline);
