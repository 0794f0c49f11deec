/* The live heap and the resident size over time, of the processes that the filters pass. */
#pragma once

#include <jansson.h>

#include "analysis/select/selection.h"

/* An array by time. Each item holds until the next of its process. */
json_t *usage_json(const struct selection *selection);

/* When the heap was largest, and how to see what was live then; "" unless the metric is about the
 * heap and the profile tells. The caller frees it. */
char *usage_words(const struct selection *selection);
