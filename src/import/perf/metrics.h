/* The metrics for the events of a perf.data. Each event is one, whose weights are its periods; on a
 * hybrid CPU, those of all kinds of core together. The first clock is also `samples`, as in a
 * recording of our own. */
#pragma once

#include "import/perf/header.h"
#include "import/weights.h"

#define PERF_NO_METRIC UINT16_MAX

struct perf_metrics {
    struct weights weights;
    VECTOR(uint16_t) by_attribute;
    size_t clock; /* the number of its attribute, or SIZE_MAX */
    uint16_t samples;
};

/* What the events say of the profile's origin: its period, and whether it sees the kernel. */
void perf_metrics_describe(const struct perf_header *header, struct profile_origin *origin);

/* Initializes the metrics. Fails if no event takes samples. */
MUST_CHECK struct error *perf_metrics_init(struct perf_metrics *metrics,
                                           const struct perf_header *header, struct budget *budget);

/* Accepts zeroed metrics. */
void perf_metrics_deinit(struct perf_metrics *metrics);
