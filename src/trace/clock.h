/* Converts the ticks that hooks read to nanoseconds, by reading both clocks over the run. */
#pragma once

#include "arch/hooks.h"
#include "base/clock.h"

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
