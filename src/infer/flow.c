#include "infer/flow.h"

#include "infer/frame.h"
#include "infer/transfer.h"

enum {
    STEPS_PER_NODE = 64,
    STEPS_FOR_ANY_GRAPH = 16384,
    CONFIRMING_PASSES = 8, /* a path that jumps backward more often stays unconfirmed */
};

void flow_init(struct flow *flow, struct regions *regions, const struct convention *convention)
{
    *flow = (struct flow){
        .convention = convention,
        .graph = {.regions = regions},
        .callees = {.regions = regions, .convention = convention},
    };
}

void flow_clear(struct flow *flow)
{
    graph_clear(&flow->graph);
    map_deinit(&flow->data_marks.addresses);
    flow->data_marks.nodes_seen = flow->data_marks.pages.holders = 0;
    flow->blocks.count = flow->dispatches.count = flow->steps = 0;
}

/* What an instruction that runs another does depends on where that is. */
static bool run_another(struct flow *flow, uint32_t index, struct state *state)
{
    const struct code *code = flow->graph.regions->code;
    struct value address = state->registers[REGISTER_SCRATCH];
    struct cursor bytes = {0};
    if (value_kind(address) == VALUE_CONSTANT)
        bytes = code_cursor(code, value_number(address));
    struct instruction other = {
        .clobbered = code->decoder->clobbered_when_run(bytes.at, cursor_left(&bytes))};
    return state_apply(state, flow->convention, &other, NULL, anchor_of_instruction(index));
}

static bool execute(struct flow *flow, uint32_t index, struct state *state)
{
    struct node *node = &flow->graph.nodes.items[index];
    struct instruction *instruction = &node->instruction;
    flow->steps++;
    if (instruction->control == CONTROL_CALL && !node->knows_callee) {
        struct callee callee = instruction->is_indirect
                                   ? (struct callee){flow->convention->scratch}
                                   : callees_find(&flow->callees, instruction->target);
        /* A call that links through another register leaves the return address alone. */
        instruction->clobbered |= callee.clobbered & ~flow->convention->link;
        node->is_returned_to = callee.returns;
        node->knows_callee = true;
    }
    bool touches_frame =
        state_apply(state, flow->convention, instruction, graph_effects(&flow->graph, node),
                    anchor_of_instruction(index));
    return (instruction->runs_another && run_another(flow, index, state)) || touches_frame;
}

/* A loop that probes the stack ends when the stack pointer equals a limit. Given a branch on
 * equality, returns the register that holds such a limit, or else REGISTER_NONE. */
static unsigned stack_limit(const struct flow *flow, uint32_t index, const struct state *state)
{
    const struct node *branch = &flow->graph.nodes.items[index];
    const struct node *test =
        branch->instruction.effect_count || branch->is_join ? branch : branch - 1;
    if (!test->instruction.effect_count)
        return REGISTER_NONE;
    const struct effect *effect = graph_effects(&flow->graph, test);
    unsigned sp = flow->convention->sp;
    if (effect->kind != EFFECT_COMPARE || effect->size != ARCH_WORD_SIZE ||
        (effect->reg != sp && effect->base != sp))
        return REGISTER_NONE;
    unsigned other = effect->reg == sp ? effect->base : effect->reg;
    return value_gives_cfa(state->registers[other]) ? other : REGISTER_NONE;
}

/* Adds what it tells that a branch is not taken. */
static bool assume_not_taken(const struct flow *flow, uint32_t index, struct state *state)
{
    if (flow->graph.nodes.items[index].instruction.condition != CONDITION_UNEQUAL)
        return false;
    unsigned limit = stack_limit(flow, index, state);
    if (limit != REGISTER_NONE)
        state->registers[flow->convention->sp] = state->registers[limit];
    return limit != REGISTER_NONE;
}

bool flow_advance(struct flow *flow, uint32_t node, struct state *state)
{
    bool touches_frame = execute(flow, node, state);
    return assume_not_taken(flow, node, state) || touches_frame;
}

void flow_state_at(struct flow *flow, uint32_t node, struct state *state)
{
    const struct block *block = &flow->blocks.items[flow->graph.nodes.items[node].block];
    state_copy(state, &block->state);
    for (uint32_t at = block->head; at != node; at = flow->graph.nodes.items[at].next)
        flow_advance(flow, at, state);
}

static void jump_directly(struct flow *flow, struct walker *walker, uint32_t index)
{
    const struct instruction *instruction = &flow->graph.nodes.items[index].instruction;
    struct value *sp = &walker->state.registers[flow->convention->sp], sp_if_not_taken = *sp;
    unsigned limit = instruction->condition == CONDITION_EQUAL
                         ? stack_limit(flow, index, &walker->state)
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
    if (execute(flow, index, &walker->state) && !flow->outcome.builds_frame)
        flow->outcome.builds_frame = frame_has_pointer(&walker->state, flow->convention);
    if (!node->instruction.is_filler)
        walker->call = NONE;
    if (LIKELY(node->instruction.control == CONTROL_NEXT))
        return true;

    bool continues = instruction_continues(&node->instruction) && !node->is_dead_end;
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
    assume_not_taken(flow, index, &walker->state);
    return continues;
}

/* The way on from a call to a join waits until nothing surer is left to do: if the call does not
 * return, the join will by then have its true state from elsewhere. */
static void end_block(struct flow *flow, struct walker *walker, uint32_t index)
{
    const struct node *node = &flow->graph.nodes.items[index];
    if (index == flow->loop_exit.branch)
        loop_exit_apply(&flow->loop_exit, &walker->state, flow->convention->sp);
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
        node_set_add(&flow->waiting, block->head);
    }
}

/* Whether what follows a call looks as if it might be entered from elsewhere. */
static bool may_start_anew(const struct flow *flow, const struct node *call,
                           const struct node *next)
{
    bool is_padded = next->address != call->address + call->instruction.size;
    return is_padded ||
           (region_is_guessed(&flow->graph.parts.items[next->part].region) &&
            next->address % flow->graph.regions->code->decoder->function_alignment == 0);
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
        else if ((head = node_set_take(&flow->pending)) != NONE)
            walk(flow, head);
        else if ((head = node_set_take(&flow->waiting)) != NONE)
            take_waiting_edge(flow, head);
        else
            break;
    }
    node_set_clear(&flow->pending);
    node_set_clear(&flow->waiting);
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

struct outcome flow_run(struct flow *flow, uint32_t seed, const struct state *state)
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

void flow_undo(struct flow *flow)
{
    VECTOR_EACH(index, &flow->reached) {
        struct node *node = &flow->graph.nodes.items[*index];
        node->block = node->jumps_to = NONE;
        node->is_confirmed = node->is_dispatch = false;
    }
    flow->reached.count = 0;
    flow->blocks.count = flow->first_block;
    flow->dispatches.count = flow->first_dispatch;
}

static bool is_confirmed(const struct graph *graph, uint32_t node)
{
    return node != NONE && graph->nodes.items[node].is_confirmed;
}

void flow_confirm(struct flow *flow)
{
    struct graph *graph = &flow->graph;
    bool has_spread = true;
    for (unsigned pass = 0; pass < CONFIRMING_PASSES && has_spread; pass++) {
        has_spread = false;
        for (size_t i = graph->nodes.count; i--;) {
            struct node *node = &graph->nodes.items[i];
            if (node->is_confirmed || node->block == NONE)
                continue;
            node->is_confirmed =
                is_confirmed(graph, node->jumps_to) ||
                (instruction_continues(&node->instruction) && is_confirmed(graph, node->next));
            has_spread |= node->is_confirmed;
        }
    }
}

void flow_deinit(struct flow *flow)
{
    graph_deinit(&flow->graph);
    callees_deinit(&flow->callees);
    map_deinit(&flow->data_marks.addresses);
    map_deinit(&flow->banned);
    vector_deinit(&flow->blocks);
    vector_deinit(&flow->dispatches);
    vector_deinit(&flow->reached);
    vector_deinit(&flow->pending.words);
    vector_deinit(&flow->waiting.words);
}
