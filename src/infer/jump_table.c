#include "infer/jump_table.h"

/* Cases outside the graph, one after another, that do not yet end a table. */
enum { MAX_STRAYS = 16 };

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
        else if (effect->kind == EFFECT_ADDRESS)
            held[effect->reg] = constant(effect->offset);
        else if (effect->kind == EFFECT_MASK)
            held[effect->reg].kind = JUMP_UNKNOWN;
    }
    for (uint32_t left = node->instruction.clobbered; left; left &= left - 1)
        held[__builtin_ctz(left)].kind = JUMP_UNKNOWN;
}

struct jump jump_explain(const struct graph *graph, uint32_t first, const struct state *state,
                         uint32_t last)
{
    struct jump held[REGISTER_NONE + 1] = {[REGISTER_NONE] = constant(0)};
    for (unsigned reg = 0; reg < ARCH_WALKED_REGISTERS; reg++)
        if (value_kind(state->registers[reg]) == VALUE_CONSTANT)
            held[reg] = constant(value_number(state->registers[reg]));
    for (uint32_t at = first;; at = graph->nodes.items[at].next) {
        explain_node(graph, &graph->nodes.items[at], held);
        if (at == last)
            return held[REGISTER_SCRATCH];
    }
}

struct jump_cases jump_cases_start(const struct graph *graph, struct data_marks *marks,
                                   const struct jump *jump)
{
    for (; marks->effects_seen < graph->effects.count; marks->effects_seen++) {
        const struct effect *effect = &graph->effects.items[marks->effects_seen];
        if (effect->kind == EFFECT_ADDRESS ||
            (effect->kind == EFFECT_LOAD && effect->base == REGISTER_NONE))
            map_set(&marks->addresses, effect->offset, 0);
    }
    return (struct jump_cases){graph, marks, *jump, code_cursor(graph->regions->code, jump->table),
                               jump->table};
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
            return node < part->end_node ? node : NONE;
        }
        /* A case that cannot happen points just past the function, and a rare one into a part that
         * was split off and put before it. The next function's table points further on. */
        if (target > graph->parts.items[0].region.range.end || ++cases->strays > MAX_STRAYS ||
            !code_text_at(graph->regions->code, target))
            break;
    }
    return NONE;
}
