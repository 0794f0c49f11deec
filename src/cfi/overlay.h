/* Lays short sequences of numbers over one another, so that a short array holds them all. A zeroed
 * overlay is empty. */
#pragma once

#include <stdbool.h>

#include "base/map.h"
#include "base/vector.h"

struct overlay {
    VECTOR(uint32_t) array; /* once finished */

    VECTOR(uint32_t) values; /* of all the sequences, one after another */
    VECTOR(struct overlay_sequence) sequences;
    struct map by_hash;
};

/* Returns the sequence's number, which equal ones share. The work grows with the square of its
 * length. */
uint32_t overlay_add(struct overlay *overlay, const uint32_t *values, size_t length);

/* Makes the array. Call it once, after the last sequence. */
void overlay_finish(struct overlay *overlay);

/* Where in the array a sequence starts. */
uint32_t overlay_position(const struct overlay *overlay, uint32_t number);

void overlay_deinit(struct overlay *overlay);
