#include "analysis/select/intervals.h"

#include <math.h>

struct interval {
    uint64_t time_ns;
    uint64_t gap_ns; /* since the thread's previous sums */
    double carry;    /* of rounding */
};

static struct interval *advance(struct intervals *intervals, const struct profile_sample *sample)
{
    uint32_t number = vector_intern(&intervals->latest, &intervals->numbers,
                                    map_pair(sample->thread, sample->metric), (struct interval){0});
    struct interval *latest = &intervals->latest.items[number];
    if (sample->time_ns != latest->time_ns)
        latest->gap_ns =
            sample->time_ns - (sample->time_ns > latest->time_ns ? latest->time_ns : 0);
    latest->time_ns = sample->time_ns;
    return latest;
}

/* A long gap had readings that found nothing new, so only a wait can reach back past the last. */
static uint64_t length_of(const struct interval *interval, const struct profile *profile,
                          const struct profile_sample *sample)
{
    uint64_t pace_ns = metric_interval_ns(sample->time_ns, 0);
    if (interval->gap_ns < 2 * pace_ns)
        return interval->gap_ns;
    bool is_wait = profile->metrics.items[sample->metric].unit == UNIT_NANOSECONDS;
    return MIN(MAX(pace_ns, is_wait ? sample->weight : 0), interval->gap_ns);
}

uint64_t intervals_length_ns(struct intervals *intervals, const struct profile *profile,
                             const struct profile_sample *sample)
{
    return length_of(advance(intervals, sample), profile, sample);
}

void intervals_clip(struct intervals *intervals, const struct profile *profile,
                    struct profile_sample *sample, uint64_t from_ns, uint64_t until_ns)
{
    struct interval *interval = advance(intervals, sample);
    uint64_t end_ns = MAX(sample->time_ns, 1);
    uint64_t length_ns = MAX(length_of(interval, profile, sample), 1);
    uint64_t last_ns = MIN(end_ns, until_ns);
    uint64_t inside_ns = last_ns - MIN(MAX(end_ns - length_ns, from_ns), last_ns);
    sample->time_ns = MIN(sample->time_ns, until_ns - 1);
    if (inside_ns == length_ns)
        return;
    double exact = (double)sample->weight * inside_ns / length_ns + interval->carry;
    double rounded = inside_ns ? MAX(floor(exact + 0.5), 0) : 0;
    interval->carry = exact - rounded;
    if (rounded < (double)sample->weight)
        sample->weight = (uint64_t)rounded;
}

void intervals_deinit(struct intervals *intervals)
{
    map_deinit(&intervals->numbers);
    vector_deinit(&intervals->latest);
}
