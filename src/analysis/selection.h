/* A filter applied to a profile. It gives another profile, which has only the samples that pass and
 * has their stacks as they are to be shown. */
#pragma once

#include "analysis/filter.h"

/* The recorded profile and the filter must outlive it. */
struct selection {
    const struct profile *profile;  /* what is shown, of every metric */
    const struct profile *recorded; /* NULL if that is the same; see selection_recorded */
    const struct filter *filter;
    uint16_t metric;
    uint64_t metric_weight;   /* of all its samples, kept or not */
    enum frames_shown frames; /* FRAMES_ALL unless some are folded away */
    bool has_unfolded;        /* against the filter's `frames`, to show what the filter names */
    bool folds_allocators;    /* as analysis/allocators.h does */

    bool *matches[FILTER_KINDS]; /* as filter_match gives them; NULL for a kind without patterns */
    bool *keeps_node;            /* by recorded node; these two are NULL if `recorded` is */
    struct reshaping *reshaping;
};

/* Fails if the metric or a pattern names nothing, or if the profile lacks the times or the lines
 * that the filter needs. The profile must come from profile_load, and must not change afterwards.
 * Initializes the selection, also on failure. */
MUST_CHECK struct error *selection_init(struct selection *selection, const struct profile *profile,
                                        const struct filter *filter);

/* The same samples with all their frames, inlined ones too, for a viewer that folds by itself. */
void selection_init_unfolded(struct selection *unfolded, const struct selection *selection);

/* Accepts a zeroed selection. */
void selection_deinit(struct selection *selection);

/* The same filters on another metric. It borrows from the selection: do not deinitialize it. */
struct selection selection_with_metric(const struct selection *selection, uint16_t metric);

/* For what describes the recording, whatever the filters. */
static inline const struct profile *selection_recorded(const struct selection *selection)
{
    return selection->recorded ?: selection->profile;
}

static inline const struct profile_metric *selection_metric(const struct selection *selection)
{
    return &selection->profile->metrics.items[selection->metric];
}

/* By function of the shown profile: whether the filter names it. NULL if it names none. */
static inline const bool *selection_named(const struct selection *selection)
{
    return selection->matches[FILTER_FUNCTION] ? selection->reshaping->is_named : NULL;
}

/* Whether the profile has costs of single instructions, and they can be told under the filters. */
bool selection_has_own_costs(const struct selection *selection);

/* If so, whether one of them passes, whatever its metric. */
bool selection_admits_own_cost(const struct selection *selection,
                               const struct profile_own_cost *cost);

/* For a sample of the shown profile. */
static inline bool selection_keeps(const struct selection *selection,
                                   const struct profile_sample *sample)
{
    return sample->metric == selection->metric;
}
