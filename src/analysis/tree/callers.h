/* Turns a top-down tree around: the children of a node are its callers. */
#pragma once

#include "analysis/tree/tree.h"

/* A whole tree of callers can be as large as the square of the one that it comes from. */
enum { CALLERS_MAX_NODES = 1 << 22 };

struct callers_options {
    const bool *starts;  /* by label: the functions to start from; NULL for all */
    bool weighs_callees; /* each has its total weight, at its innermost call in a stack */
    uint64_t min_weight; /* lighter nodes get no children */
    uint32_t max_depth;
};

/* Initializes the tree, also on failure. Its nodes have totals only, and are the heaviest first.
 * A tally is of the function at the top, but its sites are where the node calls its parent. */
MUST_CHECK struct error *callers_build(struct tree *callers, const struct tree *top_down,
                                       const struct callers_options *options);
