/* What follows when control leaves a node other than for the next one. Private to the solver.
 * The walker has the state after the node. */
#pragma once

#include "infer/edge.h"

/* A direct jump, or the way on past the end of a region. */
void transfer_to(struct flow *flow, const struct walker *walker, uint32_t node, uint64_t target);

/* An indirect jump or a return. */
void transfer_indirectly(struct flow *flow, const struct walker *walker, uint32_t node);

/* A call, and the exception that it may throw. */
void transfer_to_callee(struct flow *flow, const struct walker *walker, uint32_t node);
