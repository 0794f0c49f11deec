/* The percentiles and the longest of each function's calls in a trace. */
#pragma once

#include "analysis/flat.h"
#include "analysis/selection.h"
#include "profile/percentiles.h"

struct function_durations {
    const struct label *label;
    uint64_t calls;                   /* that were timed */
    uint64_t ns[PROFILE_PERCENTILES]; /* of merged runs, all but the last are upper bounds */
};

struct durations {
    VECTOR(struct function_durations) all; /* the one with the longest call first */
};

/* Has the timed functions among the rows, whose labels it borrows. Their figures are of all their
 * calls, whatever the filters. */
void durations_init(struct durations *durations, const struct selection *selection,
                    const struct flat *flat);
void durations_deinit(struct durations *durations);
