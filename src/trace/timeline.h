/* Pairs the entries and returns in the channel's ring, and writes each call as it ends. */
#pragma once

#include "arch/hooks.h"
#include "base/clock.h"
#include "trace/tree.h"

/* Converts the ticks that hooks read to nanoseconds, by reading both clocks over the run. */
struct trace_clock {
    uint64_t start_ns, start_ticks;
};

/* The two clocks are read again if something came between them. */
static inline struct trace_clock trace_clock_now(void)
{
    enum { TRIES = 5 };
    struct trace_clock best = {0};
    uint64_t least_gap = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        uint64_t before = hook_ticks(), now_ns = clock_now_ns(), gap = hook_ticks() - before;
        if (gap < least_gap) {
            best = (struct trace_clock){now_ns, before + gap / 2};
            least_gap = gap;
        }
    }
    return best;
}

static inline double trace_clock_tick_ns(const struct trace_clock *clock)
{
    struct trace_clock now = trace_clock_now();
    return (double)(now.start_ns - clock->start_ns) / (now.start_ticks - clock->start_ticks);
}

struct trace_timeline {
    struct trace_tree *tree;
    const struct trace_clock *clock;
    uint64_t slower_than_ns; /* quicker calls are left out */
    double tick_ns;          /* fixed at the first call, so that calls nest */
    uint64_t position;
    VECTOR(struct open_call) calls; /* by the channel's node, which is open only once at a time */
    VECTOR(struct thread_calls) threads; /* by the channel's numbers */
    uint64_t written_count;
};

void trace_timeline_deinit(struct trace_timeline *timeline);

/* Takes the events that are there, and lets agents that wait for room go on. */
void trace_timeline_drain(struct trace_timeline *timeline);

/* Writes a call of one of the channel's nodes that was still open at `end_ticks`, unless it is too
 * quick or filtered out. */
void trace_timeline_add_unfinished(struct trace_timeline *timeline, uint32_t node,
                                   uint64_t start_ticks, uint64_t end_ticks);

/* Takes the last events, and ends the calls that never returned at their thread's last hook. */
void trace_timeline_finish(struct trace_timeline *timeline);
