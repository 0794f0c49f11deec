/* Code for which a profile has no names, and how to get them. */
#pragma once

#include "analysis/select/folding.h"

/* The weight of the stacks that end in one kind of nameless code. */
struct nameless {
    uint64_t weight;
    uint32_t binary;    /* that has the most of it */
    const char *what;   /* completes "the stacks end in ..." */
    const char *remedy; /* whole sentences */
};

enum { NAMELESS_STRIPPED, NAMELESS_GENERATED, NAMELESS_KINDS };

/* The profile must come from profile_load. Frames that are folded away need no names. */
void nameless_measure(struct nameless kinds[NAMELESS_KINDS], const struct profile *profile,
                      uint16_t metric, enum frames_shown frames);
