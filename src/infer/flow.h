/* The states that the solver has found for a graph. One is kept for each block.
 *
 * The work goes in rounds. A round takes one hypothesis, that a node has a certain state, and
 * follows it to a fixpoint. It cannot change what earlier rounds found, and can be undone. */
#pragma once

#include "infer/callees.h"
#include "infer/jump_table.h"
#include "infer/worklist.h"

/* An edge that control may never take: the way on from a call, a guessed case of a table, or a jump
 * to another region. When states contradict each other, such an edge takes the blame. */
struct doubt {
    uint32_t from, to; /* nodes */
    uint32_t age;      /* higher for an edge that was taken later; 0 for no edge */
};

/* A run of nodes that is entered only at its head. */
struct block {
    uint32_t head;
    uint32_t source;     /* the node that first led here, or NONE */
    uint32_t last, call; /* of an edge that waits: the node that it leaves, and the call before */
    struct doubt doubt;  /* the last on the path that first reached the block */
    struct state state;  /* before the head */
};

/* A loop may move the stack pointer by a count that only the run knows. If the code after it comes
 * back to a place whose stack pointer is known, it relies on that count, and so tells it. That is a
 * guess until a return confirms it. */
struct loop_exit {
    uint32_t branch;    /* the node that closes the loop; NONE if no exit is known */
    struct value sp;    /* after the loop */
    struct slot holder; /* of the CFA, which the loop left alone */
};

/* What a round learned of its hypothesis. */
struct outcome {
    enum undecided refutation; /* DECIDED if there is none */
    uint64_t refuted_at;
    bool returns;        /* to the address that it was called with */
    bool is_confirmed;   /* by that, a tail call, or a match with an earlier round */
    bool calls_aligned;  /* it makes a call with the stack aligned as the ABI wants */
    bool builds_frame;   /* it sets up a frame pointer */
    bool pops_too_much;  /* it jumps away having popped more than it pushed */
    bool is_suspect;     /* it does something that a function seldom does */
    bool is_odd;         /* it has an instruction that suggests data */
    bool has_two_depths; /* somewhere, which loses the frame from there on */
    bool returns_astray; /* with a stack pointer that does not give the CFA */
    bool drops_call;     /* it takes a call for one that does not return */
    uint64_t unrestored; /* preserved registers that some return leaves changed */
};

struct table_case {
    uint32_t node;
    bool has_state; /* that of the table is merged into its block */
};

/* An interpreter jumps through one table from hundreds of places, and few of them tell its cases
 * anything new. This is the latest table that the round has followed. */
struct followed_table {
    VECTOR(struct table_case) cases; /* empty if there is none */
    size_t node_count;               /* of the graph then; more code may end the table sooner */
    struct jump jump;
    struct state state; /* what holds at all the jumps */
};

struct flow {
    const struct convention *convention;
    struct graph graph;
    struct callees callees;
    struct data_marks data_marks;
    VECTOR(struct block) blocks;
    VECTOR(uint32_t) dispatches; /* the nodes that jump indirectly, in the order of their rounds */
    struct map banned;           /* the edges that took the blame */
    uint64_t steps;              /* of work so far, which has a limit in proportion to the graph */

    /* Of the latest round: */
    uint32_t seed, first_block, first_dispatch;
    VECTOR(uint32_t) reached;
    struct worklist pending, waiting; /* heads of the blocks to walk, and of those with an edge */
    struct loop_exit loop_exit;
    struct followed_table table;
    bool may_solve_loop;
    bool trusts_calls; /* to return */
    uint32_t age;
    bool must_restart;
    struct outcome outcome;
};

/* Each place in the code can make two anchors: by its instruction, and as a join. */
static inline uint32_t anchor_of_instruction(uint32_t node)
{
    return 2 * node + 1;
}

static inline uint32_t anchor_of_join(uint32_t node)
{
    return 2 * node + 2;
}

/* NONE for another kind of anchor. */
static inline uint32_t join_of_anchor(uint32_t anchor)
{
    return anchor != ANCHOR_CFA && anchor % 2 == 0 ? anchor / 2 - 1 : NONE;
}

void flow_init(struct flow *flow, struct regions *regions, const struct convention *convention);

/* Forgets the graph and all rounds. */
void flow_clear(struct flow *flow);

/* Undoes the latest round. */
void flow_undo(struct flow *flow);

/* The state before a reached node. It is worked out anew from the head of the node's block. */
void flow_state_at(struct flow *flow, uint32_t node, struct state *state);

/* Adds to a call what its callee does. */
void flow_learn_callee(struct flow *flow, struct node *call);

/* What an instruction that runs another does depends on where that is. */
bool flow_run_another(struct flow *flow, uint32_t index, struct state *state);

/* A loop that probes the stack ends when the stack pointer equals a limit. Given a branch on
 * equality, returns the register that holds such a limit, or else REGISTER_NONE. */
unsigned flow_stack_limit(const struct flow *flow, uint32_t index, const struct state *state);

/* Runs a node's instruction. This and the next two return whether the row may have changed. */
static inline bool flow_execute(struct flow *flow, uint32_t index, struct state *state)
{
    struct node *node = &flow->graph.nodes.items[index];
    const struct instruction *instruction = &node->instruction;
    flow->steps++;
    if (instruction->control == CONTROL_CALL && !node->knows_callee)
        flow_learn_callee(flow, node);
    if (!instruction->effect_count && !instruction->clobbered && !instruction->runs_another &&
        instruction->control != CONTROL_CALL) {
        state->registers[REGISTER_SCRATCH] = (struct value){0};
        return false;
    }
    bool touches_frame =
        state_apply(state, flow->convention, instruction, graph_effects(&flow->graph, node),
                    anchor_of_instruction(index));
    return (instruction->runs_another && flow_run_another(flow, index, state)) || touches_frame;
}

/* Adds what it tells that a branch is not taken. */
static inline bool flow_assume_not_taken(const struct flow *flow, uint32_t index,
                                         struct state *state)
{
    if (flow->graph.nodes.items[index].instruction.condition != CONDITION_UNEQUAL)
        return false;
    unsigned limit = flow_stack_limit(flow, index, state);
    if (limit != REGISTER_NONE)
        state->registers[flow->convention->sp] = state->registers[limit];
    return limit != REGISTER_NONE;
}

/* Both: turns the state before a node into that before the next. */
static inline bool flow_advance(struct flow *flow, uint32_t node, struct state *state)
{
    bool touches_frame = flow_execute(flow, node, state);
    return flow_assume_not_taken(flow, node, state) || touches_frame;
}

/* Spreads `is_confirmed` from the returns to the nodes that lead there. */
void flow_confirm(struct flow *flow);

void flow_deinit(struct flow *flow);
