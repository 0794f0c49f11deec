/* What every report and picture opens with: what was recorded, and how far it can be trusted. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/trust/caveats.h"

/* Its strings are printable. */
struct overview {
    const struct selection *selection;
    struct trust trust;
    struct caveats caveats;
    uint64_t weight; /* of the selected samples */
    char *command;
    enum metric_unit unit;
    char *unit_name;        /* for a count, that of the metric, such as "samples" */
    char *metric;           /* its name */
    const char *noun;       /* for it in a sentence, such as "wall time" */
    const char *width_note; /* what the width of a flame graph's box means, or "" */
    char *recording; /* such as "2,931 samples at 999 Hz, 2.95 s of CPU in 3.01 s, 4 threads" */
    char *totals;    /* of each metric of a recording; "" if it has only `samples` */
    char *usage;     /* the largest heap, or "" */
    char *wholeness; /* such as "99.2% of the stacks are whole"; "" if there is nothing to say */
    char *filtering; /* such as "Showing 12.0% of the samples: thread 'io'"; "" without filters */
    const char *folding; /* which frames are folded away, or "" */
};

/* The selection must outlive the overview. */
void overview_init(struct overview *overview, const struct selection *selection);

void overview_deinit(struct overview *overview);
