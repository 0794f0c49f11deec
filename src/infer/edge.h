/* Carries a state along an edge of the flow, and settles contradictions. Private to the solver. */
#pragma once

#include "infer/flow.h"

/* A state on its way through a block. */
struct walker {
    struct doubt doubt; /* the last on its path */
    uint32_t call;      /* the call that it has passed with only fillers since, or NONE */
    struct state state;
};

static inline bool edge_is_banned(const struct flow *flow, uint32_t from, uint32_t to)
{
    return flow->graph.nodes.items[to].was_blamed &&
           map_get(&flow->banned, map_pair(from, to)) != MAP_ABSENT;
}

static inline struct doubt edge_doubt(struct flow *flow, uint32_t from, uint32_t to)
{
    return (struct doubt){from, to, ++flow->age};
}

/* Whether the node, in code without known bounds, expects a return address that the state lacks, or
 * saves one that it has saved. It then starts another function. */
bool edge_leaves_function(const struct flow *flow, const struct state *state, uint32_t to);

/* Whether an edge that control may never take is worth a try. That counts as a step of work. */
static inline bool edge_is_open(struct flow *flow, const struct state *state, uint32_t from,
                                uint32_t to)
{
    flow->steps++;
    return !edge_is_banned(flow, from, to) &&
           !(flow->convention->link && edge_leaves_function(flow, state, to));
}

/* Follows an edge that control takes for sure. */
void edge_follow(struct flow *flow, const struct state *state, struct doubt doubt, uint32_t from,
                 uint32_t to);

/* Follows an edge that control may never take, unless it contradicts what is known. Returns whether
 * it did. */
bool edge_try(struct flow *flow, const struct state *state, uint32_t from, uint32_t to);

/* Bans the doubtful edge and has the round start again; without one, refutes the round. */
void edge_blame(struct flow *flow, struct doubt doubt, enum undecided reason, uint32_t node);

/* Puts what is known of a loop's exit into the state that leaves it. */
void edge_leave_loop(const struct loop_exit *exit, struct state *state, unsigned sp);
