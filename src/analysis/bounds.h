/* The limits that keep a small profile from asking for endless work. A profile stores each name and
 * each caller once, and views repeat them. docs/internals/report-rules.md lists the limits. */
#pragma once

#include "profile/profile.h"

/* Signed, because that is what pprof, Firefox and most readers of JSON have. */
#define BOUNDS_LARGEST_SUM ((uint64_t)INT64_MAX)

/* Fails unless the profile's metrics, sums, times and names are within the limits. Afterwards no
 * sum of a metric's weights overflows, nor the time for which it stands, nor the end of a call. */
MUST_CHECK struct error *bounds_check_profile(const struct profile *profile);

/* The most bytes that a report or an export of the profile may take. */
uint64_t bounds_largest_output(const struct profile *profile);

/* For a writer to call with its estimate, before it writes. The remedy ends the message. */
MUST_CHECK struct error *bounds_check_output(const struct profile *profile, uint64_t size,
                                             const char *remedy);

#define BOUNDS_REMEDY_FILTER "choose fewer stacks with --function or --thread"
