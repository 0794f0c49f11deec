/* The metrics of an import, and their samples. They wait here until all are known, since a
 * profile's first metric is its default, and that must not be an empty one. */
#pragma once

#include "base/budget.h"
#include "profile/writer.h"

struct weighed_metric {
    struct profile_metric metric;
    uint64_t total;
    bool is_left_out;
};

/* Set the budget, and zero the rest. */
struct weights {
    struct budget *budget;
    VECTOR(struct weighed_metric) metrics;
    VECTOR(struct profile_sample) samples;
    uint16_t preferred; /* it is the default, unless it is empty */
    struct string_pool names;
};

void weights_deinit(struct weights *weights);

/* Copies the name. The caller limits the number of metrics. */
uint16_t weights_add_metric(struct weights *weights, struct profile_metric metric);

/* Passes over a sample without weight. Fails if a total or the budget is exceeded. */
MUST_CHECK struct error *weights_add(struct weights *weights, struct profile_sample sample);

/* Writes the metrics, of which the writer must have none yet, and the samples. A name that recurs
 * gets a number. Returns the default. */
const struct weighed_metric *weights_write(struct weights *weights, struct profile_writer *writer);
