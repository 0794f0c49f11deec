/* What a user asked to see: which samples, and how their stacks are to be shown. */
#pragma once

#include "analysis/select/reshaping.h"

enum filter_kind {
    FILTER_PROCESS,  /* by ID or name */
    FILTER_THREAD,   /* likewise */
    FILTER_FUNCTION, /* anywhere in the stack */
    FILTER_BINARY,   /* of the innermost code that is shown; by any end of its path */
    FILTER_WITHOUT,  /* a function that is nowhere in the stack */
    FILTER_KINDS
};

/* A sample must match one pattern of each kind that has any, and none of FILTER_WITHOUT. A pattern
 * is a name, or, if nothing has that name, a shell wildcard. A zeroed filter keeps every sample of
 * the default metric as it was recorded. */
struct filter {
    const char *metric; /* or NULL */
    VECTOR(const char *) patterns[FILTER_KINDS];
    uint64_t from_ns, until_ns; /* since the start; the second is 0 for the end */
    bool hides_idle;            /* the time for which a thread slept or was stopped */

    enum frames_shown frames;
    bool insists_on_frames; /* even if the functions or binaries that it names are folded away */
    bool cuts_callers;      /* each stack starts at the function that it names */
    bool folds_inlines;
    enum grouping grouping;

    bool is_for_several; /* profiles, of which some may lack a function that is to be left out */
};

/* The copy borrows the texts. */
struct filter filter_copy(const struct filter *filter);

void filter_deinit(struct filter *filter);

/* As its flag spells it, such as "thread". */
const char *filter_kind_name(enum filter_kind kind);

static inline bool filter_has_range(const struct filter *filter)
{
    return filter->from_ns || filter->until_ns;
}

/* Whether it may leave out samples. */
bool filter_is_choosy(const struct filter *filter);

/* Marks what a pattern names, by thread, function or binary, in an array that it makes if that
 * is NULL, and that the caller frees. Fails if it names nothing, and then offers near names. */
MUST_CHECK struct error *filter_match(const struct profile *profile, enum filter_kind kind,
                                      const char *pattern, bool **matches);

/* The number of the metric that it names. Fails likewise. */
MUST_CHECK struct error *filter_find_metric(const struct filter *filter,
                                            const struct profile *profile, uint16_t *number);
