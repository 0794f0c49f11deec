/* Data-flow analysis: finds the state at every instruction that control can reach from a seed. */
#pragma once

#include "infer/flow.h"

/* Runs a round from an unreached node. */
struct outcome solver_run(struct flow *flow, uint32_t seed, const struct state *state);
