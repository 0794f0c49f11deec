/* The points at which a trace keeps the durations of a function's calls. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The median; 90%, 99% and 99.9%; and the longest call. */
enum { PROFILE_PERCENTILES = 5 };

/* The rank of that call, from 1 for the quickest. */
static inline uint64_t profile_percentile_rank(size_t percentile, uint64_t calls)
{
    static const uint64_t one_slower_in[PROFILE_PERCENTILES] = {2, 10, 100, 1000, UINT64_MAX};
    return calls - calls / one_slower_in[percentile];
}
