/* Which registers a call really changes. Assembly calls its own subroutines by private conventions:
 * they keep scratch registers, and destroy those that the ABI preserves. */
#pragma once

#include "infer/regions.h"
#include "infer/state.h"

/* Zeroed but for the first two members, it is ready. It remembers its answers. */
struct callees {
    struct regions *regions;
    const struct convention *convention;
    struct map clobbers;
};

/* A bit for each register that a call to the target may change. */
uint32_t callees_clobbered(struct callees *callees, uint64_t target);

void callees_deinit(struct callees *callees);
