/* Gathers references on demand, near the code that needs them. Where the decoder can guess at
 * branches, only the regions that it suspects are decoded. */
#pragma once

#include "infer/references.h"

/* Lists that are sorted by target, each under a key. */
struct reference_lists {
    struct map indices;
    VECTOR(struct references) lists;
};

/* Zeroed but for the regions, it is ready. */
struct reference_search {
    struct regions *regions;
    struct reference_lists by_region;         /* what it refers to, under its start */
    struct reference_lists decoded, pointers; /* by stretch; the second only of FDEs */
    struct reference_lists guessed; /* by stretch and kind; a source is the branch itself */
    struct reference_lists distant; /* the same for long jumps, by part of the text */
    struct references relocations;
    bool has_relocations;
    struct references answer;
};

/* The references of one kind into the region from near it, and for what may be a cold part the
 * jumps from afar. They are sorted, and do not depend on what was asked before. Valid until the
 * next call. */
const struct references *reference_search_near(struct reference_search *search,
                                               const struct region *region,
                                               enum reference_kind kind);

void reference_search_deinit(struct reference_search *search);
