/* What a metric's weights stand for: counts, time or bytes. */
#pragma once

#include "profile/profile.h"

enum unit { UNIT_COUNT, UNIT_NANOSECONDS, UNIT_BYTES, UNIT_KINDS };

static inline enum unit unit_of_metric(const struct profile *profile, size_t metric)
{
    const char *unit = profile->metrics.items[metric].unit;
    return strcmp(unit, "nanoseconds") == 0 ? UNIT_NANOSECONDS
           : strcmp(unit, "bytes") == 0     ? UNIT_BYTES
                                            : UNIT_COUNT;
}

/* The CPU time for which a weight of one stands, or 0 if the metric does not count periods. */
static inline uint64_t unit_cpu_ns(const struct profile *profile, size_t metric)
{
    bool counts_periods = strcmp(profile->metrics.items[metric].name, "samples") == 0;
    return counts_periods ? profile->origin.period_ns : 0;
}

/* Whether a weight of the metric counts periods of CPU time whose length is known. */
static inline bool unit_is_period(const struct profile *profile, size_t metric)
{
    return unit_cpu_ns(profile, metric) != 0;
}
