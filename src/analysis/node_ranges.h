/* Numbers a profile's nodes in depth-first order, so that one comparison tells whether a node lies
 * below another. */
#pragma once

#include "profile/profile.h"

/* A node has the number `rank`, and those below it have the numbers from there to before `end`. */
struct node_range {
    uint32_t rank, end;
};

/* By node. The caller frees it. */
struct node_range *node_ranges(const struct profile *profile);
