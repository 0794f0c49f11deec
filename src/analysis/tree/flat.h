/* A table of functions, summed over all the paths that reach each. */
#pragma once

#include "analysis/tree/tree.h"

struct flat_row {
    uint64_t self;
    uint64_t total;     /* a stack counts once, however often the function is in it */
    struct tally tally; /* without sites */
    const struct label *label;
    bool is_inlined; /* wherever it was seen */
};

struct flat {
    VECTOR(struct flat_row) rows;
};

enum flat_order { FLAT_BY_SELF, FLAT_BY_TOTAL };

/* The heaviest rows come first. They point into the tree's labels, which must not grow. */
void flat_build(struct flat *flat, const struct tree *top_down, enum flat_order order);

/* The same for a caller that keeps what tree_outer_calls gave. */
void flat_build_with(struct flat *flat, const struct tree *top_down, const uint32_t *outer,
                     enum flat_order order);

void flat_sort(struct flat *flat, enum flat_order order);

void flat_deinit(struct flat *flat);
