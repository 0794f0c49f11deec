/* Gathers references on demand, near the code that needs them. Where the decoder can guess at
 * branches, only the regions that it suspects are decoded. */
#pragma once

#include "infer/references.h"

/* Zeroed but for the regions, it is ready. */
struct referrers {
    struct regions *regions;
    struct references found;
    struct references guessed;                    /* a source is the address of the branch itself */
    struct map read_regions;                      /* by start */
    struct map read_stretches, guessed_stretches; /* by number */
    bool has_relocations;
};

/* A settled list that has at least the references of one kind into the region from near it. Valid
 * until the next call. */
const struct references *referrers_near(struct referrers *referrers, const struct region *region,
                                        enum reference_kind kind);

void referrers_deinit(struct referrers *referrers);
