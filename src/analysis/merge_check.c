#include "analysis/merge_check.h"

#include <inttypes.h>

#include "analysis/bounds.h"
#include "profile/format.h"

uint16_t merge_find_metric(const struct profile *profile, const char *name)
{
    uint16_t metric = 0;
    while (metric < profile->metrics.count &&
           strcmp(profile->metrics.items[metric].name, name) != 0)
        metric++;
    return metric;
}

uint64_t merge_run_length_ns(const struct profile *profile)
{
    uint64_t latest = profile->totals.duration_ns;
    VECTOR_EACH(sample, &profile->samples)
        latest = MAX(latest, sample->time_ns);
    VECTOR_EACH(call, &profile->timeline)
        latest = MAX(latest, call->start_ns + call->duration_ns);
    return latest;
}

/* A metric that only some runs have would be a total of nothing in particular. */
static struct error *check_metrics(struct named_profile a, struct named_profile b)
{
    TRY(likeness_check_stacks(a, b));
    for (size_t metric = 0; metric < a.profile->metrics.count; metric++) {
        const char *name = a.profile->metrics.items[metric].name;
        uint16_t other = merge_find_metric(b.profile, name);
        if (other == b.profile->metrics.count)
            return error_new("%s measures %s, and %s does not", a.path, name, b.path);
        TRY(likeness_check(a, metric, b, other));
    }
    return NULL;
}

/* The result must be within the limits that each of its parts is. */
static struct error *check_sums(const struct named_profile *inputs, size_t count)
{
    unsigned __int128 runs = 0, time_ns = 0;
    for (size_t i = 0; i < count; i++) {
        runs += inputs[i].profile->merging.runs;
        time_ns += merge_run_length_ns(inputs[i].profile);
    }
    if (runs >= FORMAT_MAX_ITEMS)
        return error_new("their runs would reach the limit of %d", FORMAT_MAX_ITEMS);
    if (time_ns > BOUNDS_LARGEST_SUM)
        return error_new("together they last longer than the limit of 292 years");
    VECTOR_EACH(metric, &inputs->profile->metrics) {
        unsigned __int128 sum = 0;
        for (size_t i = 0; i < count && sum <= BOUNDS_LARGEST_SUM; i++) {
            const struct profile *profile = inputs[i].profile;
            uint16_t number = merge_find_metric(profile, metric->name);
            uint64_t scale = MAX(profile_weight_ns(profile, number), 1);
            sum += (unsigned __int128)profile_metric_total(profile, number) * scale;
        }
        if (sum > BOUNDS_LARGEST_SUM)
            return error_new("the sum of %s would be past the limit of %" PRIu64, metric->name,
                             BOUNDS_LARGEST_SUM);
    }
    return NULL;
}

struct error *merge_check(const struct named_profile *inputs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        TRY(check_metrics(inputs[0], inputs[i]));
        TRY(check_metrics(inputs[i], inputs[0]));
    }
    return check_sums(inputs, count);
}
