/* A loop may move the stack pointer by a count that only the run knows. If the code after it comes
 * back to a place whose stack pointer is known, it relies on that count, and so tells it. That is a
 * guess until a return confirms it. */
#pragma once

#include "infer/graph.h"
#include "infer/state.h"

struct loop_exit {
    uint32_t branch;    /* the node that closes the loop; NONE if no exit is known */
    struct value sp;    /* after the loop */
    struct slot holder; /* of the CFA, which the loop left alone */
};

/* Explains why the stack pointers of two states that meet differ: that of `incoming` got its anchor
 * at the node `join`. False unless a loop ends there. */
bool loop_exit_solve(struct loop_exit *exit, const struct graph *graph, uint32_t join,
                     const struct state *known, const struct state *incoming, unsigned sp);

/* Puts the answer into the state that leaves the loop. */
void loop_exit_apply(const struct loop_exit *exit, struct state *state, unsigned sp);
