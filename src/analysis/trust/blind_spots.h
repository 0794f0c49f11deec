/* What the heap, locks and I/O metrics cannot count. Without that, a small figure or a zero would
 * pass for the whole truth. */
#pragma once

#include "profile/metric.h"

/* What the metric is about, such as "the heap"; NULL if interposition does not count it. */
const char *blind_spots_subject(const struct profile_metric *metric);

/* A list for people, which the caller frees. The metric must have a subject. */
char *blind_spots_text(const struct profile_metric *metric);
