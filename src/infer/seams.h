/* Divides a large gap into tracts that can be swept one by one, at seams where a function starts.
 * Each seam is found from the bytes near it alone, so the tracts are the same in whatever order
 * they are asked for. */
#pragma once

#include "infer/sweep.h"

/* Zeroed, it is ready. */
struct seams {
    struct map by_stretch;
};

/* The tract that holds an address of the gap. */
struct tract seams_tract(struct seams *seams, const struct code *code, struct range gap,
                         uint64_t address);

void seams_deinit(struct seams *seams);
