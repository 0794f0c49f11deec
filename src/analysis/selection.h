/* The samples that a user asked to see. */
#pragma once

#include "profile/profile.h"

enum filter_kind {
    FILTER_PROCESS,  /* by ID or name */
    FILTER_THREAD,   /* likewise */
    FILTER_FUNCTION, /* anywhere in the stack */
    FILTER_KINDS
};

/* A sample must match one pattern of each kind that has any. A pattern is a name, or, if nothing
 * has that name, a shell wildcard. A zeroed filter keeps every sample of the default metric. */
struct filter {
    const char *metric; /* or NULL */
    VECTOR(const char *) patterns[FILTER_KINDS];
};

void filter_deinit(struct filter *filter);

/* "process", "thread" or "function". */
const char *filter_kind_name(enum filter_kind kind);

/* A filter applied to a profile. Both must outlive it. */
struct selection {
    const struct profile *profile;
    const struct filter *filter;
    uint16_t metric;
    uint64_t metric_weight;      /* of all its samples, kept or not */
    bool *matches[FILTER_KINDS]; /* by thread or function; NULL for a kind without patterns */
    bool *keeps_node;            /* NULL if all are kept */
};

/* Fails if the metric or a pattern names nothing, and then offers near names. The profile must
 * come from profile_load. Initializes the selection, also on failure. */
MUST_CHECK struct error *selection_init(struct selection *selection, const struct profile *profile,
                                        const struct filter *filter);

/* Accepts a zeroed selection. */
void selection_deinit(struct selection *selection);

/* The same filters on another metric. It borrows from the selection: do not deinitialize it. */
struct selection selection_with_metric(const struct selection *selection, uint16_t metric);

static inline const struct profile_metric *selection_metric(const struct selection *selection)
{
    return &selection->profile->metrics.items[selection->metric];
}

/* Whether the filters pass a stack, whatever the metric. */
static inline bool selection_admits(const struct selection *selection, uint32_t thread,
                                    uint32_t node)
{
    const bool *processes = selection->matches[FILTER_PROCESS];
    const bool *threads = selection->matches[FILTER_THREAD];
    return (!processes || processes[thread]) && (!threads || threads[thread]) &&
           (!selection->keeps_node || selection->keeps_node[node]);
}

static inline bool selection_keeps(const struct selection *selection,
                                   const struct profile_sample *sample)
{
    return sample->metric == selection->metric &&
           selection_admits(selection, sample->thread, sample->node);
}
