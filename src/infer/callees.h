/* Which registers a call really changes. Assembly calls its own subroutines by private conventions:
 * they keep scratch registers, and destroy those that the ABI preserves. */
#pragma once

#include "infer/regions.h"
#include "infer/state.h"

struct callee {
    uint64_t clobbered; /* a bit for each register that it may change, the stack pointer included */
    bool returns;       /* on a path without calls, so no compiler takes it for one that does not */
};

/* Zeroed but for the first two members, it is ready. It remembers its answers. */
struct callees {
    struct regions *regions;
    const struct convention *convention;
    VECTOR(struct callee) known;
    struct map indices;
};

struct callee callees_find(struct callees *callees, uint64_t target);

void callees_deinit(struct callees *callees);
