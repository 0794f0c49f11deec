/* Code that several functions jump into has one row for all of them. Where they bring different
 * frames, no row is true. */
#pragma once

#include "infer/flow.h"

/* Zeroed, there are none. */
struct conflicts {
    const struct convention *convention;
    VECTOR(uint64_t) columns; /* for each byte, the rules that fail; empty while none does */
};

/* Holds the function's rows, which must be sorted, against the flow's blocks below `block_count`.
 */
void conflicts_add(struct conflicts *conflicts, const struct function *function, struct flow *flow,
                   uint32_t block_count);

/* Takes from the function the rules that fail, and the findings that rest on them. Leaves no
 * conflicts. */
void conflicts_resolve(struct conflicts *conflicts, struct function *function);

void conflicts_deinit(struct conflicts *conflicts);
