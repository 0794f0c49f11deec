/* Analyses one function at a time: chooses the entries to try, and which of them to believe. */
#pragma once

#include "infer/references.h"
#include "infer/row_builder.h"

/* How well the code bears out that a region starts with a function's entry. */
enum entry_status {
    ENTRY_REFUTED,
    ENTRY_POSSIBLE, /* nothing speaks for it or against it */
    ENTRY_SHOWN,
};

struct attempt {
    enum entry_status status;
    enum undecided reason; /* for what it leaves without rows */
    struct evidence evidence;
};

/* One thread's working memory. Must not move. */
struct analyser {
    struct convention convention;
    struct flow flow;
    struct graph wanted; /* the latest that was tried with an owner, as it was decoded */
    struct row_builder builder;
    const struct references *all_references;
    struct reference_search search;

    /* The owner of the latest region, if the flow is still that function's own; else empty. */
    struct range followed;
    struct attempt followed_attempt;
};

/* Without the sorted references of the whole file, it searches for those near each function. */
void analyser_init(struct analyser *analyser, struct regions *regions,
                   const struct references *all_references);

/* The region is no padding. The caller deinitializes the function. */
void analyser_run(struct analyser *analyser, const struct region *region,
                  struct function *function);

void analyser_deinit(struct analyser *analyser);
