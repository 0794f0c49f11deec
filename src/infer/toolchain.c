#include "infer/toolchain.h"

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
