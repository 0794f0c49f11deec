#include "analysis/compare/amount.h"

#include <math.h>

#include "base/clock.h"

enum { ENOUGH_SAMPLES = 100 };
#define UNKNOWN_EXPOSURE 0.25
#define STRETCH_VARIANCE 3.0 /* in samples: far above that of two ends, to be safe */
#define LEAST_REGULARITY 0.1

struct amount_clock amount_clock_of(const struct selection *selection)
{
    struct amount_clock clock = {selection, .start_ns = UINT64_MAX};
    size_t count = 0;
    VECTOR_EACH(sample, &selection->profile->samples) {
        if (!selection_keeps(selection, sample))
            continue;
        clock.start_ns = MIN(clock.start_ns, sample->time_ns);
        clock.end_ns = MAX(clock.end_ns, sample->time_ns);
        count++;
    }
    clock.is_known = count >= ENOUGH_SAMPLES && clock.start_ns < clock.end_ns;
    return clock;
}

/* A summed sample stands for many calls. What is in doubt is one pick of the heap's sampler, or
 * one call; but a sum of time may be all one wait. */
static double summed_quantum(const struct profile_metric *metric, double weight)
{
    enum { CALL_BYTES = 4096, SMALL_BLOCK_BYTES = 16 };
    if (metric->unit == UNIT_NANOSECONDS)
        return weight;
    double pick_bytes = fmax(metric->heap_interval, SMALL_BLOCK_BYTES);
    if (metric->unit == UNIT_BYTES)
        return fmin(weight, metric->heap_interval ? pick_bytes : CALL_BYTES);
    return fmin(weight, pick_bytes / SMALL_BLOCK_BYTES);
}

/* How much of a sample's weight is in doubt at once. */
static double quantum_of(const struct profile *profile, const struct profile_metric *metric,
                         double weight)
{
    uint64_t longest_period_ns = profile_longest_period_ns(profile);
    if (metric->method == METHOD_EXACT)
        return 0;
    /* A clock is no surer than the interrupts and switches that it spans. */
    if (metric->quantity == QUANTITY_CALL_TIME)
        return (double)MAX(longest_period_ns, MILLISECOND);
    if (metric->method == METHOD_SUMMED)
        return summed_quantum(metric, weight);
    bool weight_counts_samples = metric->quantity == QUANTITY_CPU_PERIODS &&
                                 !profile->totals.holds && !profile->origin.is_tick_bound;
    return weight_counts_samples
               ? (double)MAX(longest_period_ns, 1) / (double)MAX(profile->origin.period_ns, 1)
               : weight;
}

struct amount amount_of(const struct amount_clock *clock, const struct profile_sample *sample)
{
    const struct selection *selection = clock->selection;
    const struct profile *profile = selection->profile;
    const struct profile_metric *metric = &profile->metrics.items[sample->metric];
    double weight = (double)sample->weight, quantum = quantum_of(profile, metric, weight);
    double scale = (double)MAX(profile_weight_ns(profile, selection->metric), 1);
    scale /= metric->merge == MERGE_MAXIMUM ? 1 : profile->merging.runs;
    struct amount amount = {weight * scale, weight * quantum * scale * scale};
    if (clock->is_known) {
        uint64_t period_ns = (clock->end_ns - clock->start_ns) / AMOUNT_PERIODS + 1;
        amount.periods[(sample->time_ns - clock->start_ns) / period_ns] = (float)amount.cost;
    }
    return amount;
}

void amount_add(struct amount *sum, const struct amount *part)
{
    sum->cost += part->cost;
    sum->variance += part->variance;
    for (size_t i = 0; i < AMOUNT_PERIODS; i++)
        sum->periods[i] += part->periods[i];
}

double amount_exposure(const struct amount *part, const struct amount *whole)
{
    if (part->cost == 0 || part->cost >= whole->cost)
        return 0;
    double squares = 0, timed = 0;
    for (size_t i = 0; i < AMOUNT_PERIODS; i++) {
        double excess = part->periods[i] / part->cost - whole->periods[i] / whole->cost;
        squares += excess * excess;
        timed += whole->periods[i];
    }
    /* Sampling alone makes the parts differ by this much. */
    return timed > 0 ? fdim(squares, part->variance / part->cost / part->cost) : UNKNOWN_EXPOSURE;
}

double *amount_regularities(const struct amount_clock *clock, const uint32_t *functions,
                            size_t count)
{
    const struct selection *selection = clock->selection;
    const struct profile *profile = selection->profile;
    double *stretches = xcalloc(count, sizeof *stretches), all = 0;
    AUTO_FREE double *samples = xcalloc(count, sizeof *samples);
    AUTO_FREE uint32_t *latest = xcalloc(profile->threads.count, sizeof *latest);
    bool is_periodic = clock->is_known && profile_weight_ns(profile, selection->metric);
    for (size_t i = 0; is_periodic && i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        if (!selection_keeps(selection, sample))
            continue;
        stretches[functions[i]] += latest[sample->thread] != functions[i] + 1;
        latest[sample->thread] = functions[i] + 1;
        samples[functions[i]]++;
        all++;
    }
    for (size_t i = 0; i < count; i++) {
        double by_chance = samples[i] * (all - samples[i]) / fmax(all, 1);
        double factor = by_chance > 0 ? STRETCH_VARIANCE * stretches[i] / by_chance : 1;
        stretches[i] = fmin(fmax(factor, LEAST_REGULARITY), 1);
    }
    return stretches;
}
