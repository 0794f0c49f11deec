/* The objects that cannot be unloaded: the program, its loader, the C library and the vDSO. They
 * are read once, at set-up, and a walk need not ask the loader about them. */
#pragma once

#include "lib/loaded_object.h"
#include "unwind/walk.h"

enum { MAX_PERMANENT_OBJECTS = 4 };

/* Must not move. Image N is objects[N - 1]. */
struct permanent_objects {
    size_t count;
    struct code_region regions[MAX_PERMANENT_OBJECTS]; /* by address */
    struct loaded_object objects[MAX_PERMANENT_OBJECTS];
};

/* They must be zeroed. False if memory runs out; they need permanent_deinit even then. */
bool permanent_init(struct permanent_objects *permanent);
void permanent_deinit(struct permanent_objects *permanent);
