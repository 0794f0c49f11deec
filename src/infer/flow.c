#include "infer/flow.h"

enum { CONFIRMING_PASSES = 8 }; /* a path that jumps backward more often stays unconfirmed */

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

bool flow_run_another(struct flow *flow, uint32_t index, struct state *state)
{
    const struct code *code = flow->graph.regions->code;
    struct value address = state->registers[REGISTER_SCRATCH];
    struct cursor bytes = {0};
    if (value_kind(address) == VALUE_CONSTANT)
        bytes = code_cursor(code, value_number(address));
    struct instruction other = {
        .clobbered = code->decoder->clobbered_when_run(bytes.at, cursor_left(&bytes))};
    return state_apply(state, flow->convention, &other, flow->graph.effects.items,
                       anchor_of_instruction(index));
}

void flow_learn_callee(struct flow *flow, struct node *call)
{
    struct instruction *instruction = &call->instruction;
    struct callee callee = instruction->is_indirect
                               ? (struct callee){flow->convention->scratch}
                               : callees_find(&flow->callees, instruction->target);
    /* A call that links through another register leaves the return address alone. */
    instruction->clobbered |= callee.clobbered & ~flow->convention->link;
    call->is_returned_to = callee.returns;
    call->knows_callee = true;
}

unsigned flow_stack_limit(const struct flow *flow, uint32_t index, const struct state *state)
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

void flow_state_at(struct flow *flow, uint32_t node, struct state *state)
{
    const struct block *block = &flow->blocks.items[flow->graph.nodes.items[node].block];
    state_copy(state, &block->state);
    for (uint32_t at = block->head; at != node; at = flow->graph.nodes.items[at].next)
        flow_advance(flow, at, state);
}

void flow_undo(struct flow *flow)
{
    VECTOR_EACH(index, &flow->reached) {
        struct node *node = &flow->graph.nodes.items[*index];
        node->block = node->jumps_to = NONE;
        node->is_confirmed = node->is_dispatch = false;
    }
    flow->reached.count = flow->table.cases.count = 0;
    flow->blocks.count = flow->first_block;
    flow->dispatches.count = flow->first_dispatch;
}

/* `from` is not confirmed, and so can stand in for a missing node. That saves a branch. */
static bool leads_to_confirmed(const struct graph *graph, uint32_t from, uint32_t to)
{
    return graph->nodes.items[to == NONE ? from : to].is_confirmed;
}

void flow_confirm(struct flow *flow)
{
    struct graph *graph = &flow->graph;
    size_t end = graph->nodes.count;
    for (unsigned pass = 0; pass < CONFIRMING_PASSES && end; pass++) {
        bool has_spread = false;
        size_t next_end = 0; /* only an edge that leads backward can bring news in the next pass */
        bool is_next_confirmed = false; /* reading that back from its node would stall each turn */
        for (size_t i = end; i--;) {
            struct node *node = &graph->nodes.items[i];
            if (node->is_confirmed || node->block == NONE) {
                is_next_confirmed = node->is_confirmed;
                continue;
            }
            bool by_next = LIKELY(node->next == i + 1 && i + 1 < end)
                               ? is_next_confirmed
                               : leads_to_confirmed(graph, i, node->next);
            bool by_jump = leads_to_confirmed(graph, i, node->jumps_to);
            node->is_confirmed = is_next_confirmed =
                (instruction_continues(&node->instruction) & by_next) | by_jump;
            has_spread |= node->is_confirmed;
            if (!next_end & !node->is_confirmed & (MIN(node->jumps_to, node->next) <= i))
                next_end = i + 1;
        }
        end = has_spread ? next_end : 0;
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
    vector_deinit(&flow->table.cases);
    vector_deinit(&flow->pending.words);
    vector_deinit(&flow->waiting.words);
}
