/* A filter applied to a profile. It gives another profile, which has only the samples that pass and
 * has their stacks as they are to be shown. */
#pragma once

#include "analysis/select/filter.h"

/* The recorded profile and the filter must outlive it. */
struct selection {
    const struct profile *profile;  /* what is shown, of every metric */
    const struct profile *recorded; /* NULL if that is the same; see selection_recorded */
    const struct filter *filter;
    uint16_t metric;
    uint64_t metric_weight;   /* of all its samples, kept or not */
    enum frames_shown frames; /* FRAMES_ALL unless some are folded away */
    bool has_unfolded;        /* against the filter's `frames`, to show what the filter names */
    bool folds_allocators;    /* as analysis/select/allocators.h does */

    bool *matches[FILTER_KINDS]; /* as filter_match gives them; NULL for a kind without patterns */
    bool *keeps_node;            /* by recorded node; NULL if all are kept */
    struct reshaping *reshaping; /* NULL if `recorded` is, or if the selection is narrowed */
};

/* Fails if the metric or a pattern names nothing, or if the profile lacks the times or the lines
 * that the filter needs. The profile must come from profile_load, and must not change afterwards.
 * Initializes the selection, also on failure. */
MUST_CHECK struct error *selection_init(struct selection *selection, const struct profile *profile,
                                        const struct filter *filter);

/* The same samples with all their frames, inlined ones too, for a viewer that folds by itself. */
void selection_init_unfolded(struct selection *unfolded, const struct selection *selection);

/* Whether the filter's choice of samples has no bearing on how their stacks are shown. */
bool selection_can_narrow(const struct profile *profile, const struct filter *filter);

/* If so, this is far quicker than selection_init. `wide` must show stacks as the filter does, and
 * leave out none. The result borrows its profile, which so has the samples that do not pass as
 * well: ask selection_admits and selection_clip of each. Fails and initializes as selection_init
 * does. */
MUST_CHECK struct error *selection_init_narrowed(struct selection *narrow,
                                                 const struct selection *wide,
                                                 const struct filter *filter);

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

/* Whether a recorded thread and node pass the filter. */
static inline bool selection_admits(const struct selection *selection, uint32_t thread,
                                    uint32_t node)
{
    const bool *processes = selection->matches[FILTER_PROCESS];
    const bool *threads = selection->matches[FILTER_THREAD];
    return (!processes || processes[thread]) && (!threads || threads[thread]) &&
           (!selection->keeps_node || selection->keeps_node[node]);
}

/* Cuts a span down to the filter's range. Returns whether any of the sample is in that. */
static inline bool selection_clip(const struct selection *selection, struct profile_sample *sample)
{
    const struct filter *filter = selection->filter;
    if (!filter_has_range(filter))
        return true;
    enum metric_times times = selection->profile->metrics.items[sample->metric].times;
    uint64_t until_ns = filter->until_ns ?: UINT64_MAX;
    if (times != TIMES_SPAN)
        return times != TIMES_NONE && sample->time_ns >= filter->from_ns &&
               sample->time_ns < until_ns;
    uint64_t end_ns = MIN(sample->time_ns + sample->weight, until_ns);
    sample->time_ns = MAX(sample->time_ns, filter->from_ns);
    sample->weight = end_ns - MIN(sample->time_ns, end_ns);
    return sample->weight;
}

/* For a sample of the shown profile. */
static inline bool selection_keeps(const struct selection *selection,
                                   const struct profile_sample *sample)
{
    return sample->metric == selection->metric;
}
