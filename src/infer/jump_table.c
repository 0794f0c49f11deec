#include "infer/jump_table.h"

/* Cases outside the graph, one after another, that do not yet end a table. */
enum { MAX_STRAYS = 16 };
enum { FARTHEST_CHECK = 24 }; /* instructions from the check of an index to its use */

static struct jump constant(uint64_t number)
{
    return (struct jump){.kind = JUMP_CONSTANT, .base = number};
}

/* What each register holds is described as the jump to it would be. */
static struct jump explain_sum(const struct jump *held, const struct effect *effect)
{
    struct jump base = held[effect->base], index = held[effect->index];
    if (effect->index == REGISTER_NONE && base.kind == JUMP_BY_TABLE &&
        effect->size == base.entry_size && effect->size < ARCH_WORD_SIZE)
        base.is_signed = effect->is_signed;
    else if (effect->size < sizeof(uint32_t))
        return (struct jump){0};
    if (index.kind == JUMP_CONSTANT && base.kind != JUMP_UNKNOWN) {
        base.base += effect->offset + index.base * effect->scale;
        return base;
    }
    if (base.kind != JUMP_CONSTANT || index.kind != JUMP_BY_TABLE)
        return (struct jump){0};
    index.base = base.base + effect->offset + index.base * effect->scale;
    index.scale *= effect->scale;
    return index;
}

static struct jump explain_load(const struct jump *held, const struct effect *effect)
{
    struct jump base = held[effect->base], index = held[effect->index];
    bool has_fixed_index = index.kind == JUMP_CONSTANT && effect->scale <= 1;
    if (base.kind == JUMP_CONSTANT && has_fixed_index)
        return (struct jump){.kind = JUMP_VARIABLE};
    if (base.kind != JUMP_CONSTANT && !(has_fixed_index && effect->index != REGISTER_NONE))
        return (struct jump){0};
    return (struct jump){
        .kind = JUMP_BY_TABLE,
        .table = effect->offset + (base.kind == JUMP_CONSTANT ? base.base : index.base),
        .index = effect->index,
        .scale = 1,
        .entry_size = effect->size,
        .is_signed = effect->is_signed,
    };
}

static void explain_node(const struct graph *graph, const struct node *node, struct jump *held)
{
    const struct effect *effect = graph_effects(graph, node);
    held[REGISTER_SCRATCH].kind = JUMP_UNKNOWN;
    for (unsigned i = 0; i < node->instruction.effect_count; i++, effect++) {
        if (effect->kind == EFFECT_SET)
            held[effect->reg] = explain_sum(held, effect);
        else if (effect->kind == EFFECT_LOAD)
            held[effect->reg] = explain_load(held, effect);
        else if (effect->kind == EFFECT_ADDRESS || effect->kind == EFFECT_PAGE)
            held[effect->reg] = constant(effect->offset);
        else if (effect->kind == EFFECT_MASK || effect->kind == EFFECT_SIGN)
            held[effect->reg].kind = JUMP_UNKNOWN;
    }
    for (uint64_t left = node->instruction.clobbered; left; left &= left - 1)
        held[__builtin_ctzll(left)].kind = JUMP_UNKNOWN;
}

/* Any bytes that follow such a table pass for more of its entries. */
static bool is_dense(const struct jump *jump)
{
    return jump->kind == JUMP_BY_TABLE && jump->entry_size < sizeof(uint32_t);
}

bool jump_has_same_cases(const struct jump *a, const struct jump *b)
{
    return a->table == b->table && a->base == b->base && a->scale == b->scale &&
           a->entry_size == b->entry_size && a->is_signed == b->is_signed && !is_dense(a);
}

/* The table's length, if a comparison not long before a node limits its index; or 0. */
static uint32_t length_checked(const struct graph *graph, const struct jump *jump, uint32_t first,
                               uint32_t last)
{
    for (uint32_t at = last + 1; at-- > first && last - at < FARTHEST_CHECK;) {
        const struct node *node = &graph->nodes.items[at];
        const struct effect *effect = graph_effects(graph, node);
        if (node->instruction.effect_count && effect->kind == EFFECT_COMPARE &&
            effect->base == REGISTER_NONE && effect->reg == jump->index)
            return effect->offset + 1;
    }
    return 0;
}

struct jump jump_explain(const struct graph *graph, uint32_t source, uint32_t first,
                         const struct state *state, uint32_t last)
{
    struct jump held[REGISTER_NONE + 1] = {[REGISTER_NONE] = constant(0)};
    for (unsigned reg = 0; reg < ARCH_WALKED_REGISTERS; reg++)
        if (value_kind(state->registers[reg]) == VALUE_CONSTANT)
            held[reg] = constant(value_number(state->registers[reg]));
    for (uint32_t at = first;; at = graph->nodes.items[at].next) {
        explain_node(graph, &graph->nodes.items[at], held);
        if (at == last)
            break;
    }
    struct jump jump = held[REGISTER_SCRATCH];
    if (is_dense(&jump))
        jump.length = length_checked(graph, &jump, first, last);
    if (is_dense(&jump) && !jump.length && source != NONE)
        jump.length = length_checked(graph, &jump, 0, source);
    return jump;
}

struct jump_cases jump_cases_start(const struct graph *graph, struct data_marks *marks,
                                   const struct jump *jump)
{
    for (; marks->nodes_seen < graph->nodes.count; marks->nodes_seen++) {
        const struct node *node = &graph->nodes.items[marks->nodes_seen];
        const struct effect *effect = graph_effects(graph, node);
        uint64_t taken =
            code_taken_address(graph->regions->code, &marks->pages, &node->instruction, effect);
        if (taken && (effect->kind == EFFECT_ADDRESS || effect->base != REGISTER_NONE))
            map_set(&marks->addresses, taken, 0);
        if (node->instruction.effect_count && effect->kind == EFFECT_LOAD &&
            effect->base == REGISTER_NONE)
            map_set(&marks->addresses, effect->offset, 0);
    }
    return (struct jump_cases){graph, marks, *jump, code_cursor(graph->regions->code, jump->table),
                               jump->table};
}

/* Without a length, a dense table ends at the first entry that leads where the instruction before
 * does. Later cases stay unreached. */
static bool ends_table(const struct jump_cases *cases, uint32_t node)
{
    const struct jump *jump = &cases->jump;
    if (jump->length || !is_dense(jump))
        return jump->length &&
               cases->address - jump->table > (uint64_t)jump->length * jump->entry_size;
    const struct node *target = &cases->graph->nodes.items[node];
    return !node || (!target->is_join && !target[-1].instruction.is_filler &&
                     target[-1].instruction.control != CONTROL_CALL &&
                     instruction_continues(&target[-1].instruction));
}

uint32_t jump_cases_next(struct jump_cases *cases)
{
    const struct jump *jump = &cases->jump;
    const struct graph *graph = cases->graph;
    while (cases->address == jump->table ||
           map_get(&cases->marks->addresses, cases->address) == MAP_ABSENT) {
        uint64_t entry = jump->is_signed
                             ? (uint64_t)cursor_signed(&cases->entries, jump->entry_size)
                             : cursor_unsigned(&cases->entries, jump->entry_size);
        uint64_t target = jump->base + entry * jump->scale;
        cases->address += jump->entry_size;
        if (cases->entries.failed)
            break;
        const struct part *part = graph_part_at(graph, target);
        if (part) {
            cases->strays = 0;
            uint32_t node = graph_node_at(graph, part, target);
            return node < part->end_node && !ends_table(cases, node) ? node : NONE;
        }
        /* A case that cannot happen points just past the function, and a rare one into a part that
         * was split off and put before it. The next function's table points further on. */
        if ((is_dense(jump) && !jump->length) || target > graph->parts.items[0].region.range.end ||
            ++cases->strays > MAX_STRAYS || !code_text_at(graph->regions->code, target))
            break;
    }
    return NONE;
}
