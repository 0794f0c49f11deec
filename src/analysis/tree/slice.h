/* The call tree of a profile under a filter that keeps changing, as a viewer's does. It has every
 * stack, so most changes only give its nodes other weights; a node that is left out has none. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/tree/flat.h"

/* A zeroed one has no tree yet. It must not move. */
struct slice {
    struct tree tree; /* unsorted; it has tallies if the profile counts calls */
    struct labels labels;
    uint64_t metric_weight; /* with what the filter leaves out */

    struct filter shape; /* of `wide`, if that is narrowed */
    struct selection wide, narrow;
    bool is_narrowed;
    struct sites sites;
    uint32_t *leaves;      /* by sample */
    uint32_t *outer_calls; /* NULL until they are needed */
};

/* The profile must be the same at each call, and the filter must last until the next. Fails as
 * selection_init does, and then leaves the slice zeroed. */
MUST_CHECK struct error *slice_update(struct slice *slice, const struct profile *profile,
                                      const struct filter *filter);

/* Leaves it zeroed. */
void slice_deinit(struct slice *slice);

/* For its metric, and to ask about recorded samples. Its profile may have more than those that
 * pass. */
static inline const struct selection *slice_selection(const struct slice *slice)
{
    return slice->is_narrowed ? &slice->narrow : &slice->wide;
}

static inline uint64_t slice_weight(const struct slice *slice)
{
    return slice->tree.nodes.items[TREE_ROOT].total;
}

/* Initializes a table of the functions that have any cost. */
void slice_list_functions(struct slice *slice, struct flat *flat, enum flat_order order);
