#include "infer/loop_exit.h"

static bool follows_loop(const struct graph *graph, uint32_t join)
{
    const struct node *before = &graph->nodes.items[join - 1];
    return before->next == join && before->jumps_to < join &&
           instruction_continues(&before->instruction);
}

bool loop_exit_solve(struct loop_exit *exit, const struct graph *graph, uint32_t join,
                     const struct state *known, const struct state *incoming, unsigned sp)
{
    if (!join || !follows_loop(graph, join))
        return false;
    struct value known_sp = known->registers[sp];
    for (size_t i = 0; i < known->slot_count; i++) {
        struct slot slot = known->slots[i];
        if (!value_gives_cfa(slot.content) || !value_comparable(slot.place, known_sp) ||
            value_number(slot.place) < value_number(known_sp))
            continue;
        struct value exit_sp = value_add(known_sp, -value_number(incoming->registers[sp]));
        *exit = (struct loop_exit){join - 1, exit_sp, slot};
        return true;
    }
    return false;
}

static void translate(struct value *value, struct value from, struct value to)
{
    if (value_comparable(*value, from))
        *value = value_add(to, value_number(*value) - value_number(from));
}

void loop_exit_apply(const struct loop_exit *exit, struct state *state, unsigned sp)
{
    struct value seeming = state->registers[sp];
    for (size_t i = 0; i < ARCH_WALKED_REGISTERS; i++)
        translate(&state->registers[i], seeming, exit->sp);
    for (size_t i = 0; i < state->slot_count; i++)
        translate(&state->slots[i].place, seeming, exit->sp);
    if (state->slot_count < STATE_MAX_SLOTS &&
        !value_is_of_frame(state_load(state, exit->holder.place)))
        state->slots[state->slot_count++] = exit->holder;
}
