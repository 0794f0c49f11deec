#include "infer/toolchain.h"

#include "infer/frame.h"
#include "infer/solver.h"

/* One may start with what the sweep takes for padding. */
static bool is_start_file(struct regions *regions, struct range range)
{
    struct region before;
    VECTOR_EACH(start, &regions->code->start_files)
        if (*start == range.start ||
            (range.start - *start == regions->code->decoder->instruction_alignment &&
             regions_find(regions, *start, &before) && before.kind == REGION_PADDING))
            return true;
    return false;
}

bool toolchain_adds(struct regions *regions, const struct region *region)
{
    return region->kind == REGION_STUBS || is_start_file(regions, region->range);
}

bool toolchain_is_detour(const struct graph *graph)
{
    const struct code *code = graph->regions->code;
    const struct region *region = &graph->parts.items[0].region;
    const struct instruction *back = &vector_last(&graph->nodes)->instruction;
    if (region->kind == REGION_FDE || graph->nodes.count != 2 || !instruction_jumps_directly(back))
        return false;
    uint64_t origin = back->target - back->size;
    const struct code_bytes *text = code_text_at(code, origin);
    struct instruction there = {0};
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    if (text)
        code_decode(code, text, origin, &there, effects);
    return instruction_jumps_directly(&there) && !instruction_continues(&there) &&
           there.target == region->range.start;
}

static void enter_stub(struct flow *flow, uint32_t index)
{
    if (index != NONE && flow->graph.nodes.items[index].block == NONE &&
        !node_is_padding(&flow->graph.nodes.items[index]) &&
        solver_run(flow, index, &flow->convention->entry).refutation)
        flow_undo(flow);
}

/* Each run of stubs is entered with an empty frame, but for the one that calls the loader: that
 * comes first, and the others jump to it. */
void toolchain_follow_stubs(struct flow *flow)
{
    for (uint32_t index = flow->graph.parts.items[0].end_node; index--;) {
        const struct node *node = &flow->graph.nodes.items[index];
        bool starts_run = !index || node[-1].instruction.is_filler ||
                          !instruction_continues(&node[-1].instruction);
        if (starts_run && !(index && node[-1].instruction.is_odd))
            enter_stub(flow, index);
    }
    /* Reading straight through loses step where stubs have numbers between them. */
    const struct code *code = flow->graph.regions->code;
    struct range range = flow->graph.parts.items[0].region.range;
    for (uint64_t at = range.start; at < range.end;) {
        struct cursor bytes = code_cursor(code, at);
        struct plt_stub stub = code->arch->read_plt_stub(bytes.at, cursor_left(&bytes), at);
        if (stub.kind != PLT_OTHER)
            enter_stub(flow, graph_enter(&flow->graph, flow->graph.parts.items, at));
        at += stub.size;
    }
}

/* The stub pushes the return address first, and leaves it in the link register too. */
static void enter_from_stub(const struct flow *flow, struct state *state)
{
    const struct convention *convention = flow->convention;
    int64_t pushed = flow->graph.regions->code->arch->lazy_binding_push;
    struct value *sp = &state->registers[convention->sp];
    state_copy(state, &convention->entry);
    state->slots[state->slot_count++] =
        (struct slot){value_add(*sp, -ARCH_WORD_SIZE), value_entry(convention->return_column)};
    *sp = value_add(*sp, -pushed);
}

static bool leaves_as_entered(struct flow *flow, uint32_t jump)
{
    const struct convention *convention = flow->convention;
    struct state state;
    flow_state_at(flow, jump, &state);
    for (uint64_t left = convention->preserved; left; left &= left - 1)
        if (!value_equal(state.registers[__builtin_ctzll(left)],
                         value_entry(__builtin_ctzll(left))))
            return false;
    return frame_is_empty(&state, convention);
}

bool toolchain_follow_resolver(struct flow *flow)
{
    struct state state;
    enter_from_stub(flow, &state);
    struct outcome outcome = solver_run(flow, 0, &state);
    if (outcome.refutation || outcome.is_odd || outcome.is_suspect || outcome.unrestored ||
        !flow->dispatches.count)
        return false;
    VECTOR_EACH(jump, &flow->dispatches) {
        if (!leaves_as_entered(flow, *jump))
            return false;
        flow->graph.nodes.items[*jump].is_confirmed = true;
    }
    flow_confirm(flow);
    return true;
}
