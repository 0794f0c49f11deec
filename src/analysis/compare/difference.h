/* What changed between old and new runs, by function and by stack. docs/internals/diff-method.md
 * describes it. */
#pragma once

#include "analysis/compare/noise.h"
#include "analysis/select/selection.h"
#include "analysis/tree/tree.h"

struct difference_run {
    const struct selection *selection;
    const char *path;
    enum side side;
};

/* A function, or a stack. */
struct difference_row {
    struct contrast self, total;
};

struct difference {
    enum metric_unit unit; /* of the costs: the metric's, but periods become nanoseconds */
    bool is_exact;         /* they are counted, not sampled */
    struct noise noise;
    struct contrast whole;
    struct labels labels;
    /* The stacks of all runs, by name, with direct recursion merged. Its weights are for drawing: a
     * node's self weight is the greater of the two sides', on a scale of its own. */
    struct tree tree;
    struct difference_row *functions; /* by label; all zero for what is no function */
    struct difference_row *stacks;    /* by node; all zero for the root */
};

/* Each side must have a run. `drift` is how far the machine's speed usually differs between two
 * runs, such as 0.2. Fails if the runs cannot be compared. Initializes the difference also then,
 * and it must not move afterwards. */
MUST_CHECK struct error *difference_init(struct difference *difference,
                                         const struct difference_run *runs, size_t count,
                                         double drift);

/* Accepts a zeroed difference. */
void difference_deinit(struct difference *difference);
