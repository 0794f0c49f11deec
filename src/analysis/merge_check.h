/* Whether profiles can be added up. */
#pragma once

#include "analysis/likeness.h"

/* Fails, with the reason, unless they measure the same things and their sum is within the limits.
 */
MUST_CHECK struct error *merge_check(const struct named_profile *inputs, size_t count);

/* The number of the metric with this name, or the count of metrics. */
uint16_t merge_find_metric(const struct profile *profile, const char *name);

/* When the run, and its last sample or call, has ended. The next run starts then. */
uint64_t merge_run_length_ns(const struct profile *profile);
