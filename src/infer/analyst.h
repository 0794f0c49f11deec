/* Analyses one function at a time: chooses the entries to try, and which of them to believe. */
#pragma once

#include "infer/harvest.h"
#include "infer/references.h"

/* Gives settled references that include those of a kind into a region from near it. They stay valid
 * until the next call. */
typedef const struct references *reference_source(void *context, const struct region *region,
                                                  enum reference_kind kind);

/* One thread's working memory. Must not move. */
struct analyst {
    struct convention convention;
    struct flow flow;
    struct graph subject; /* the latest that was tried with an owner, as it was decoded */
    struct harvest harvest;
    reference_source *references;
    void *context;
};

void analyst_init(struct analyst *analyst, struct regions *regions, reference_source *references,
                  void *context);

/* The region is no padding. The caller deinitializes the function. */
void analyst_run(struct analyst *analyst, const struct region *region, struct function *function);

void analyst_deinit(struct analyst *analyst);
