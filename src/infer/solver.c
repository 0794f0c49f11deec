#include "infer/solver.h"

#include "infer/frame.h"
#include "infer/transfer.h"

enum { STEPS_PER_NODE = 64, STEPS_FOR_ANY_GRAPH = 16384 };

static void jump_directly(struct flow *flow, struct walker *walker, uint32_t index)
{
    const struct instruction *instruction = &flow->graph.nodes.items[index].instruction;
    struct value *sp = &walker->state.registers[flow->convention->sp], sp_if_not_taken = *sp;
    unsigned limit = instruction->condition == CONDITION_EQUAL
                         ? flow_stack_limit(flow, index, &walker->state)
                         : REGISTER_NONE;
    if (limit != REGISTER_NONE)
        *sp = walker->state.registers[limit];
    transfer_to(flow, walker, index, instruction->target);
    *sp = sp_if_not_taken;
}

/* No function reaches memory through a register that its caller was only trusting it to keep. Code
 * that runs in another's frame does. */
static bool uses_foreign_frame(const struct flow *flow, const struct node *node,
                               const struct state *state)
{
    const struct effect *effect = graph_effects(&flow->graph, node);
    for (unsigned i = 0; i < node->instruction.effect_count; i++, effect++)
        if (value_kind(state->registers[effect->base]) == VALUE_ENTRY &&
            (effect->kind == EFFECT_LOAD || effect->kind == EFFECT_STORE ||
             effect->reg == flow->convention->sp))
            return true;
    return false;
}

/* Zeros are also how some architectures trap. */
static bool suggests_data(const struct flow *flow, const struct node *node)
{
    return node->instruction.is_odd &&
           (node->instruction.control != CONTROL_TRAP ||
            region_is_guessed(&flow->graph.parts.items[node->part].region));
}

/* Runs a node, and follows all edges but that to the next node. Returns whether there is that one.
 */
static bool visit(struct flow *flow, struct walker *walker, uint32_t index)
{
    const struct node *node = &flow->graph.nodes.items[index];
    flow->outcome.is_suspect |= uses_foreign_frame(flow, node, &walker->state);
    flow->outcome.is_odd |= suggests_data(flow, node);
    if (flow_execute(flow, index, &walker->state) && !flow->outcome.builds_frame)
        flow->outcome.builds_frame = frame_has_pointer(&walker->state, flow->convention);
    if (!node->instruction.is_filler)
        walker->call = NONE;
    if (LIKELY(node->instruction.control == CONTROL_NEXT))
        return true;

    bool continues = instruction_continues(&node->instruction) && !node->is_noreturn;
    if (node->instruction.control == CONTROL_CALL) {
        transfer_to_callee(flow, walker, index);
        walker->call = index;
    } else if (node->instruction.control == CONTROL_INVALID) {
        edge_blame(flow, walker->doubt, UNDECIDED_UNDECODABLE, index);
    } else if (node->instruction.is_indirect) {
        transfer_indirectly(flow, walker, index);
    } else if (node->instruction.control == CONTROL_JUMP) {
        jump_directly(flow, walker, index);
    }
    flow_assume_not_taken(flow, index, &walker->state);
    return continues;
}

/* The way on from a call to a join waits until nothing surer is left to do: if the call does not
 * return, the join will by then have its true state from elsewhere. */
static void end_block(struct flow *flow, struct walker *walker, uint32_t index)
{
    const struct node *node = &flow->graph.nodes.items[index];
    if (index == flow->loop_exit.branch)
        edge_leave_loop(&flow->loop_exit, &walker->state, flow->convention->sp);
    if (node->next == NONE) {
        transfer_to(flow, walker, index, node->address + node->instruction.size);
    } else if (walker->call == NONE || flow->trusts_calls ||
               flow->graph.nodes.items[walker->call].is_returned_to) {
        edge_follow(flow, &walker->state, walker->doubt, index, node->next);
    } else if (flow->graph.nodes.items[node->next].block != NONE) {
        flow->outcome.drops_call |= !edge_try(flow, &walker->state, walker->call, node->next);
    } else {
        struct block *block = &flow->blocks.items[node->block];
        block->last = index;
        block->call = walker->call;
        worklist_add(&flow->waiting, block->head);
    }
}

/* Whether what follows a call looks as if it might be entered from elsewhere. */
static bool may_start_anew(const struct flow *flow, const struct node *call,
                           const struct node *next)
{
    const struct region *region = &flow->graph.parts.items[next->part].region;
    const struct code *code = flow->graph.regions->code;
    if (next->address != call->address + call->instruction.size)
        return true; /* it is padded */
    if (region->is_compact)
        return sweep_lowers_sp(code, &next->instruction, graph_effects(&flow->graph, next));
    return region_is_guessed(region) && next->address % code->decoder->function_alignment == 0;
}

/* Returns whether the walker may go on from its call to a node in the same block. */
static bool pass_call(struct flow *flow, struct walker *walker, uint32_t next)
{
    const struct node *nodes = flow->graph.nodes.items;
    if (nodes[next].instruction.is_filler || nodes[walker->call].is_returned_to ||
        !may_start_anew(flow, &nodes[walker->call], &nodes[next]))
        return true;
    walker->doubt = edge_doubt(flow, walker->call, next);
    return !edge_is_banned(flow, walker->call, next);
}

static void walk(struct flow *flow, uint32_t head)
{
    uint32_t block = flow->graph.nodes.items[head].block;
    struct walker walker;
    walker.doubt = flow->blocks.items[block].doubt;
    walker.call = NONE;
    state_copy(&walker.state, &flow->blocks.items[block].state);
    for (uint32_t index = head; visit(flow, &walker, index);) {
        uint32_t next = flow->graph.nodes.items[index].next;
        if (next == NONE || flow->graph.nodes.items[next].is_join)
            return end_block(flow, &walker, index);
        if (walker.call != NONE && !pass_call(flow, &walker, next))
            return;
        if (flow->graph.nodes.items[next].block == NONE)
            vector_push(&flow->reached, next);
        flow->graph.nodes.items[next].block = block;
        index = next;
    }
}

static void take_waiting_edge(struct flow *flow, uint32_t head)
{
    const struct block *block = &flow->blocks.items[flow->graph.nodes.items[head].block];
    struct state state;
    flow_state_at(flow, block->last, &state);
    flow_advance(flow, block->last, &state);
    uint32_t next = flow->graph.nodes.items[block->last].next;
    flow->outcome.drops_call |= !edge_try(flow, &state, block->call, next);
}

static void find_fixpoint(struct flow *flow)
{
    while (!flow->must_restart && !flow->outcome.refutation) {
        uint32_t head;
        if (flow->steps > STEPS_FOR_ANY_GRAPH + STEPS_PER_NODE * flow->graph.nodes.count)
            edge_blame(flow, (struct doubt){0}, UNDECIDED_TOO_TANGLED, flow->seed);
        else if ((head = worklist_take(&flow->pending)) != NONE)
            walk(flow, head);
        else if ((head = worklist_take(&flow->waiting)) != NONE)
            take_waiting_edge(flow, head);
        else
            break;
    }
    worklist_clear(&flow->pending);
    worklist_clear(&flow->waiting);
}

static bool bears_out_loop_exit(const struct outcome *outcome)
{
    return outcome->returns && !outcome->refutation && !outcome->has_two_depths;
}

/* Takes back what the round has assumed and its outcome speaks against. Returns whether it did. */
static bool reconsider(struct flow *flow)
{
    const struct outcome *outcome = &flow->outcome;
    if (flow->loop_exit.branch != NONE && !bears_out_loop_exit(outcome)) {
        flow->loop_exit.branch = NONE;
        return true;
    }
    /* Code that really joins at two depths must even them out later, and that loses the frame. */
    flow->trusts_calls |= outcome->has_two_depths || outcome->returns_astray;
    return flow->trusts_calls && outcome->drops_call;
}

struct outcome solver_run(struct flow *flow, uint32_t seed, const struct state *state)
{
    flow->seed = seed;
    flow->first_block = flow->blocks.count;
    flow->first_dispatch = flow->dispatches.count;
    flow->reached.count = 0;
    map_deinit(&flow->banned);
    flow->loop_exit.branch = NONE;
    flow->may_solve_loop = true;
    flow->trusts_calls = false;
    do {
        flow_undo(flow);
        flow->outcome = (struct outcome){0};
        flow->must_restart = false;
        edge_follow(flow, state, (struct doubt){0}, NONE, seed);
        find_fixpoint(flow);
    } while (flow->must_restart || reconsider(flow));
    return flow->outcome;
}
