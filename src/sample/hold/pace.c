#include "sample/hold/pace.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
    RUN_TIME_PER_COPY_TIME = 30,
    FREE_COPIES = 4,
    AVERAGED_SAMPLES = 256,
    AVERAGED_COPIES = 64,
    USUAL_BACKLOG = 8 << 20,
    BACKLOG_PER_STRAIN = 1 << 20,
};

static const double longest_rest_ns = 200 * MILLISECOND;

/* After this, no earlier sample is sure to be near enough to stand in. */
static const uint64_t long_sleep_ns = 500 * MILLISECOND;

/* One slow copy, as the first mostly is, says little about the next. */
static const double plausible_cost_ns = 250 * MICROSECOND, plausible_growth = 4;

static void average(double *mean, double value, uint64_t count, uint64_t most)
{
    *mean += (value - *mean) / (double)MIN(count, most);
}

/* One of how many calls for a copy to heed. With the strain, holds thin out evenly where they would
 * else end for want of room. But a thread that mostly sleeps must have stand-ins near enough. */
static double stride_of(const struct hold_pace *pace, uint64_t interval_ns)
{
    double stride = pace->cost_ns * pace->need * (1 + pace->strain) * RUN_TIME_PER_COPY_TIME /
                    (double)interval_ns;
    return MIN(stride, longest_rest_ns / MAX(pace->gap_ns, 1));
}

bool hold_pace_is_turn(struct hold_pace *pace, bool calls_for_copy, uint64_t now_ns,
                       uint64_t interval_ns)
{
    average(&pace->need, calls_for_copy, ++pace->sample_count, AVERAGED_SAMPLES);
    if (!calls_for_copy)
        return false;
    if (pace->called_ns)
        average(&pace->gap_ns, (double)(now_ns - pace->called_ns), ++pace->call_count,
                AVERAGED_SAMPLES);
    bool has_slept = now_ns - pace->called_ns > long_sleep_ns;
    pace->called_ns = now_ns;
    double stride = stride_of(pace, interval_ns);
    if (pace->copy_count < FREE_COPIES || stride <= 1 || has_slept)
        return true;
    pace->turns -= 1 / stride;
    if (pace->turns > 0)
        return false;
    /* The stride varies, so that it does not keep in step with the program. */
    pace->turns += 0.5 + erand48(pace->seed);
    return true;
}

void hold_pace_count_copy(struct hold_pace *pace, uint64_t cost_ns, size_t backlog)
{
    double most_ns = MAX(plausible_growth * pace->cost_ns, plausible_cost_ns);
    average(&pace->cost_ns, MIN((double)cost_ns, most_ns), ++pace->copy_count, AVERAGED_COPIES);
    pace->strain = (double)(backlog - MIN(backlog, USUAL_BACKLOG)) / BACKLOG_PER_STRAIN;
}
