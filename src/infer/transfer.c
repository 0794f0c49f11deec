#include "infer/transfer.h"

#include "infer/frame.h"

static struct node *node_at(struct flow *flow, uint32_t index)
{
    return &flow->graph.nodes.items[index];
}

static bool is_swept(struct flow *flow, uint32_t node)
{
    return region_is_guessed(&flow->graph.parts.items[node_at(flow, node)->part].region);
}

static void note_excess_pops(struct flow *flow, const struct walker *walker)
{
    const struct convention *convention = flow->convention;
    struct value sp = walker->state.registers[convention->sp];
    flow->outcome.pops_too_much |=
        value_gives_cfa(sp) &&
        value_number(sp) > value_number(convention->entry.registers[convention->sp]);
}

/* Control goes back to the caller, at once or by way of a tail call. */
static void leave(struct flow *flow, const struct walker *walker, uint32_t node)
{
    for (uint64_t left = flow->convention->preserved; left; left &= left - 1) {
        unsigned column = __builtin_ctzll(left);
        struct value value = walker->state.registers[column];
        if (value_equal(value, value_entry(column)))
            continue;
        flow->outcome.unrestored |= register_bit(column);
        /* A later round that pops the registers in another order has another function's frame. */
        if (value_kind(value) == VALUE_ENTRY && flow->first_block)
            return edge_blame(flow, walker->doubt, UNDECIDED_UNBALANCED, node);
    }
    flow->outcome.is_confirmed = node_at(flow, node)->is_confirmed = true;
}

static void leave_for_unseen_code(struct flow *flow, const struct walker *walker, uint32_t node)
{
    if (frame_is_empty(&walker->state, flow->convention))
        leave(flow, walker, node);
    else
        flow->outcome.is_suspect = true;
}

/* The node at an address of a region. Past a limit, refutes the round and returns NONE. */
static uint32_t enter(struct flow *flow, uint32_t from, const struct region *region,
                      uint64_t target)
{
    struct graph *graph = &flow->graph;
    uint32_t to =
        graph_add(graph, region) ? graph_enter(graph, graph_part_at(graph, target), target) : NONE;
    if (to == NONE)
        edge_blame(flow, (struct doubt){0}, UNDECIDED_TOO_LARGE, from);
    return to;
}

static bool find_code(struct flow *flow, uint64_t *target, struct region *region)
{
    const struct part *part = graph_part_at(&flow->graph, *target);
    if (part) {
        *region = part->region;
        return true;
    }
    while (regions_find(flow->graph.regions, *target, region)) {
        if (region->kind != REGION_PADDING)
            return true;
        *target = region->range.end;
    }
    return false;
}

/* A compiler lets a branch that cannot be taken point just past the function, at whatever comes
 * next. So an edge to another region is doubtful, though most are real. */
static void cross_regions(struct flow *flow, const struct walker *walker, uint32_t node,
                          uint64_t target)
{
    struct region region;
    note_excess_pops(flow, walker);
    bool is_after_call = walker->call != NONE;
    bool is_in_text = find_code(flow, &target, &region);
    /* A split-off part that is taken for a function would see a jump to itself as a tail call. */
    bool is_function = is_in_text && (region.kind == REGION_STUBS ||
                                      (region.is_declared && region.range.start == target &&
                                       target != flow->graph.nodes.items[0].address));
    /* Whether or not a call to it is known, it is no sign that the call before it returns. */
    is_function |= is_in_text && is_after_call && region.range.start == target &&
                   sweep_opens_frame(flow->graph.regions->code, region.range, region.is_compact);
    flow->outcome.is_odd |= !is_in_text && !is_after_call && is_swept(flow, node);
    if (!is_in_text || is_function) {
        if (is_after_call)
            return;
        if (!is_in_text || frame_is_empty(&walker->state, flow->convention))
            return leave_for_unseen_code(flow, walker, node);
    }
    uint32_t to = enter(flow, node, &region, target);
    if (to == NONE)
        return;
    if (edge_try(flow, &walker->state, node, to))
        node_at(flow, node)->jumps_to = to;
    else
        flow->outcome.is_suspect |= !is_after_call;
}

void transfer_to(struct flow *flow, const struct walker *walker, uint32_t node, uint64_t target)
{
    const struct part *part = &flow->graph.parts.items[node_at(flow, node)->part];
    if (!range_holds(part->region.range, target)) {
        /* A call that ends a function does not return, but the sweep may have cut it short. */
        if (walker->call == NONE || (is_swept(flow, node) && part == flow->graph.parts.items))
            cross_regions(flow, walker, node, target);
        return;
    }
    uint32_t to = graph_enter(&flow->graph, part, target);
    if (to == NONE)
        return edge_blame(flow, (struct doubt){0}, UNDECIDED_TOO_LARGE, node);
    node_at(flow, node)->jumps_to = to;
    edge_follow(flow, &walker->state, walker->doubt, node, to);
}

static void note_case(struct flow *flow, uint32_t node, uint32_t to, bool is_taken)
{
    if (is_taken && node_at(flow, node)->jumps_to == NONE)
        node_at(flow, node)->jumps_to = to;
}

static void follow_new_table(struct flow *flow, const struct state *state, uint32_t node,
                             const struct jump *jump)
{
    struct followed_table *table = &flow->table;
    struct jump_cases cases = jump_cases_start(&flow->graph, &flow->data_marks, jump);
    table->cases.count = 0;
    table->node_count = flow->graph.nodes.count;
    table->jump = *jump;
    state_copy(&table->state, state);
    for (uint32_t to; (to = jump_cases_next(&cases)) != NONE;) {
        bool is_taken = edge_try(flow, state, node, to);
        note_case(flow, node, to, is_taken);
        vector_push(&table->cases, (struct table_case){to, is_taken && !flow->first_block});
    }
}

static void follow_table_again(struct flow *flow, const struct state *state, uint32_t node)
{
    struct followed_table *table = &flow->table;
    struct state merged;
    bool has_news = state_merge(&merged, &table->state, state, flow->convention, ANCHOR_CFA);
    state_copy(&table->state, &merged);
    VECTOR_EACH(to, &table->cases) {
        bool is_taken = to->has_state && !has_news ? edge_is_open(flow, state, node, to->node)
                                                   : edge_try(flow, state, node, to->node);
        note_case(flow, node, to->node, is_taken);
        to->has_state &= is_taken || !has_news;
    }
}

static void follow_cases(struct flow *flow, const struct state *state, uint32_t node,
                         const struct jump *jump)
{
    const struct followed_table *table = &flow->table;
    unsigned sp = flow->convention->sp;
    if (table->cases.count && table->node_count == flow->graph.nodes.count &&
        jump_has_same_cases(&table->jump, jump) &&
        value_equal(table->state.registers[sp], state->registers[sp]))
        follow_table_again(flow, state, node);
    else
        follow_new_table(flow, state, node, jump);
}

static struct jump explain(struct flow *flow, uint32_t node)
{
    const struct block *block = &flow->blocks.items[node_at(flow, node)->block];
    return jump_explain(&flow->graph, block->source, block->head, &block->state, node);
}

static void dispatch(struct flow *flow, const struct walker *walker, uint32_t node)
{
    struct jump jump = explain(flow, node);
    if (jump.kind == JUMP_VARIABLE)
        return leave_for_unseen_code(flow, walker, node);
    if (!node_at(flow, node)->is_dispatch)
        vector_push(&flow->dispatches, node);
    node_at(flow, node)->is_dispatch = true;
    if (jump.kind == JUMP_CONSTANT && code_text_at(flow->graph.regions->code, jump.base))
        cross_regions(flow, walker, node, jump.base);
    else if (jump.kind == JUMP_BY_TABLE)
        follow_cases(flow, &walker->state, node, &jump);
}

void transfer_indirectly(struct flow *flow, const struct walker *walker, uint32_t node)
{
    const struct convention *convention = flow->convention;
    struct value sp = walker->state.registers[convention->sp];
    node_at(flow, node)->is_confirmed = false;
    bool goes_to_caller = value_equal(walker->state.registers[REGISTER_SCRATCH],
                                      value_entry(convention->return_column));
    /* An address in a register, unlike one that is popped, says nothing of the stack pointer. */
    if (goes_to_caller &&
        (!convention->link || value_equal(sp, convention->entry.registers[convention->sp]))) {
        flow->outcome.returns = true;
        return leave(flow, walker, node);
    }
    bool is_return = node_at(flow, node)->instruction.control == CONTROL_RETURN;
    /* Once it is saved, the link register may hold the case of a switch. */
    if (goes_to_caller ||
        (is_return && (!convention->link || explain(flow, node).kind != JUMP_BY_TABLE))) {
        /* From another stack, a return may go anywhere. */
        if (value_gives_cfa(sp))
            edge_blame(flow, walker->doubt, UNDECIDED_UNBALANCED, node);
        else
            flow->outcome.returns_astray = true;
        return;
    }
    note_excess_pops(flow, walker);
    dispatch(flow, walker, node);
}

static void land(struct flow *flow, const struct walker *walker, uint32_t node)
{
    struct landing landing = flow->graph.landings.items[node_at(flow, node)->landing];
    struct region region;
    uint32_t to =
        find_code(flow, &landing.pad, &region) ? enter(flow, node, &region, landing.pad) : NONE;
    if (to == NONE)
        return;
    struct state state;
    state_copy(&state, &walker->state);
    struct value *sp = &state.registers[flow->convention->sp];
    *sp = value_add(*sp, landing.argument_bytes);
    edge_follow(flow, &state, walker->doubt, node, to);
}

/* Assembly calls its own subroutines with the stack as it happens to be. */
static bool calls_subroutine(struct flow *flow, uint32_t node)
{
    const struct instruction *call = &node_at(flow, node)->instruction;
    struct region callee;
    if (!is_swept(flow, node))
        return false;
    if (call->is_indirect)
        return true;
    bool is_in_text = regions_find_unswept(flow->graph.regions->code, call->target, &callee);
    flow->outcome.is_odd |= !is_in_text && call->target; /* an absent weak function is at zero */
    return is_in_text && callee.kind > REGION_FDE;
}

void transfer_to_callee(struct flow *flow, const struct walker *walker, uint32_t node)
{
    const struct code *code = flow->graph.regions->code;
    struct value sp = walker->state.registers[flow->convention->sp];
    uint64_t link = flow->convention->link;
    /* Code that makes room for the link register is a function, whatever it calls. */
    bool has_frame =
        link &&
        value_number(sp) < value_number(flow->convention->entry.registers[flow->convention->sp]);
    if (link && !(frame_recoverable(&walker->state, flow->convention) & link)) {
        flow->outcome.is_suspect = true; /* it has not saved its return address */
    } else if ((!calls_subroutine(flow, node) || has_frame) && value_gives_cfa(sp)) {
        bool is_aligned =
            (value_number(sp) + code->arch->cfa_above_sp) % code->arch->stack_alignment == 0;
        flow->outcome.calls_aligned |= is_aligned;
        flow->outcome.is_suspect |= !is_aligned;
    }
    if (node_at(flow, node)->landing != NONE)
        land(flow, walker, node);
}
