/* The objects that cannot be unloaded: the program, its loader, the C library and the vDSO. They
 * are read once, at set-up, and a walk need not ask the loader about them. */
#pragma once

#include "lib/loaded_object.h"
#include "unwind/walk.h"

enum { MAX_RESIDENTS = 4 };

/* Must not move. Image N is objects[N - 1]. */
struct residents {
    size_t count;
    struct code_region regions[MAX_RESIDENTS]; /* by address */
    struct loaded_object objects[MAX_RESIDENTS];
};

/* They must be zeroed. False if memory runs out; they need residents_deinit even then. */
bool residents_init(struct residents *residents);
void residents_deinit(struct residents *residents);
