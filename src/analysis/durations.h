/* The percentiles and the longest of each function's calls in a trace. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/tree/flat.h"
#include "profile/percentiles.h"

struct function_durations {
    const struct label *label;
    uint64_t calls;                   /* that were timed */
    uint64_t ns[PROFILE_PERCENTILES]; /* of merged runs, all but the last are upper bounds */
    uint64_t unfinished_calls;        /* which took at least what was counted for them */
    bool
        is_at_least[PROFILE_PERCENTILES]; /* one of those is at or under it, so it may be too low */
};

struct durations {
    VECTOR(struct function_durations) all; /* the one with the longest call first */
};

/* Has the timed functions among the rows, whose labels it borrows. Their figures are of all their
 * calls, whatever the filters. */
void durations_init(struct durations *durations, const struct selection *selection,
                    const struct flat *flat);
void durations_deinit(struct durations *durations);
