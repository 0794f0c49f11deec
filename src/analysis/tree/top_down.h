/* Turns samples into a tree from callers to callees, in which inlined functions are frames. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/tree/tree.h"

struct top_down_options {
    bool shows_tasks;      /* each stack starts with its process and its thread */
    bool merges_recursion; /* a function that calls itself directly stays one node */
    bool has_every_metric; /* the stacks of the others are in the tree too, with no weight */
    enum tree_order order;
    struct sites *sites; /* or NULL; the tree gets tallies of calls, whose sites go here */
    uint32_t *leaves;    /* or NULL; by sample: gets the node of each that is in the tree */
};

/* Initializes the tree, adding to the labels. Under the root (or the thread), a broken stack starts
 * with a node that gives the reason. Takes time in proportion to the samples and the nodes. */
void top_down_build(struct tree *tree, struct labels *labels, const struct selection *selection,
                    const struct top_down_options *options);

/* Initializes a tree without tasks, and one with them. All of the second could be as large as the
 * first for each thread, so its nodes that are lighter than `min_weight` have only their totals:
 * what lies below them may be missing. */
void top_down_build_split(struct tree *merged, struct tree *split, struct labels *labels,
                          const struct selection *selection, struct top_down_options options,
                          uint64_t min_weight);
