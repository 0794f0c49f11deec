#include "binary/rows/go_stack_flow.h"

#include "base/search.h"

/* A thread is at home while its stack pointer is VALUE_HOME, and else it is away. */
struct value {
    enum {
        VALUE_UNKNOWN,
        VALUE_HOME, /* the stack pointer at the entry, plus the offset */
        VALUE_AWAY, /* made from a stack pointer that has been switched or aligned */
    } kind;
    int32_t offset;
};

/* Before one instruction. */
struct state {
    bool is_reached;
    bool has_called; /* on every way here: one that calls only on some does not come back */
    struct value registers[REGISTER_NONE + 1];
    struct value saved; /* in a slot of the stack that is away */
    int32_t saved_at;
};

struct solver {
    const struct arch *arch;
    const go_instructions *code;
    struct state *states;
    int32_t frame_size; /* negative until it is known */
};

static bool is_home(const struct solver *solver, const struct state *state)
{
    return state->registers[solver->arch->sp].kind == VALUE_HOME;
}

/* The prologue is over by the first call or switch. */
static void note_body(struct solver *solver, const struct state *state)
{
    if (solver->frame_size < 0 && is_home(solver, state))
        solver->frame_size = -state->registers[solver->arch->sp].offset;
}

/* A stack pointer from elsewhere takes a thread away if it is at home, and else brings it back. */
static void set_sp(struct solver *solver, struct state *state, struct value value)
{
    if (value.kind != VALUE_HOME)
        note_body(solver, state);
    if (value.kind == VALUE_UNKNOWN)
        value = is_home(solver, state) ? (struct value){VALUE_AWAY}
                                       : (struct value){VALUE_HOME, -solver->frame_size};
    state->registers[solver->arch->sp] = value;
    state->saved = (struct value){0};
}

static struct value result_of(const struct solver *solver, const struct state *state,
                              const struct effect *effect)
{
    struct value base = state->registers[effect->base], unknown = {0};
    bool is_plain = effect->index == REGISTER_NONE && effect->size == ARCH_WORD_SIZE;
    if (effect->kind == EFFECT_SET && is_plain && base.kind == VALUE_HOME)
        return (struct value){VALUE_HOME, (int32_t)(base.offset + (uint64_t)effect->offset)};
    if (base.kind != VALUE_UNKNOWN &&
        (effect->kind == EFFECT_MASK || (effect->kind == EFFECT_SET && is_plain)))
        return (struct value){VALUE_AWAY};
    bool reloads = effect->kind == EFFECT_LOAD && is_plain && effect->base == solver->arch->sp &&
                   effect->offset == state->saved_at;
    return reloads ? state->saved : unknown;
}

static void apply(struct solver *solver, struct state *state, const struct effect *effect)
{
    uint8_t sp = solver->arch->sp;
    if (effect->kind == EFFECT_STORE) {
        if (effect->base == sp && !is_home(solver, state) &&
            state->registers[effect->reg].kind == VALUE_HOME) {
            state->saved = state->registers[effect->reg];
            state->saved_at = (int32_t)effect->offset;
        }
    } else if (effect->kind != EFFECT_COMPARE) {
        struct value value = result_of(solver, state, effect);
        if (effect->reg == sp)
            set_sp(solver, state, value);
        else
            state->registers[effect->reg] = value;
    }
}

/* At home these functions call only helpers, which leave their copies of the stack pointer alone.
 */
static void execute(struct solver *solver, struct state *state, const struct go_instruction *next)
{
    const struct arch *arch = solver->arch;
    for (size_t i = 0; i < next->is.effect_count; i++)
        apply(solver, state, &next->effects[i]);
    uint64_t lost = next->is.clobbered;
    if (lost & register_bit(arch->sp))
        set_sp(solver, state, (struct value){VALUE_AWAY});
    if (next->is.control == CONTROL_CALL) {
        note_body(solver, state);
        state->has_called = true;
        lost = is_home(solver, state) ? 0 : ~(uint64_t)arch->callee_saved;
    }
    for (unsigned reg = 0; reg <= REGISTER_NONE; reg++)
        if (reg != arch->sp && lost & register_bit(reg))
            state->registers[reg] = (struct value){0};
}

static bool weaken(struct value *known, struct value other, struct value weakest)
{
    if (known->kind == weakest.kind || (known->kind == other.kind && known->offset == other.offset))
        return false;
    *known = weakest;
    return true;
}

/* Returns whether the state at the address has changed. */
static bool flow_to(struct solver *solver, uint64_t link_address, const struct state *from)
{
    const go_instructions *code = solver->code;
    size_t before = count_at_most(code->items, code->count, link_address, link_address);
    if (!before || code->items[before - 1].link_address != link_address)
        return false;
    struct state *to = &solver->states[before - 1];
    if (!to->is_reached) {
        *to = *from;
        return true;
    }
    struct value unknown = {0}, away = {VALUE_AWAY};
    bool has_changed = to->has_called && !from->has_called;
    to->has_called &= from->has_called;
    for (unsigned reg = 0; reg < REGISTER_NONE; reg++)
        has_changed |= weaken(&to->registers[reg], from->registers[reg],
                              reg == solver->arch->sp ? away : unknown);
    return weaken(&to->saved, to->saved_at == from->saved_at ? from->saved : unknown, unknown) ||
           has_changed;
}

static bool make_pass(struct solver *solver)
{
    bool has_changed = false;
    for (size_t i = 0; i < solver->code->count; i++) {
        const struct go_instruction *next = &solver->code->items[i];
        struct state state = solver->states[i];
        if (!state.is_reached)
            continue;
        execute(solver, &state, next);
        if (instruction_continues(&next->is))
            has_changed |= flow_to(solver, next->link_address + next->is.size, &state);
        if (instruction_jumps_directly(&next->is))
            has_changed |= flow_to(solver, next->is.target, &state);
    }
    return has_changed;
}

/* Not by the frame pointer, which goes stale if the goroutine's stack is moved meanwhile. */
static struct rule cfa_in(const struct solver *solver, const struct state *state)
{
    const struct arch *arch = solver->arch;
    int64_t at_entry = arch->entry_row->cfa.offset;
    if (is_home(solver, state))
        return rule_sum(arch->sp, at_entry - state->registers[arch->sp].offset);
    for (unsigned reg = 0; reg < ARCH_WALKED_REGISTERS; reg++)
        if (reg != arch->fp && state->registers[reg].kind == VALUE_HOME)
            return rule_sum(reg, at_entry - state->registers[reg].offset);
    if (state->saved.kind == VALUE_HOME)
        return rule_load(arch->sp, state->saved_at, (int32_t)(at_entry - state->saved.offset));
    return (struct rule){.kind = RULE_UNDEFINED};
}

/* Where a call leaves the return address in a register, Go saves it at the bottom of the frame. */
static struct go_frame_rules rules_in(const struct solver *solver, const struct state *state)
{
    const struct row *entry = solver->arch->entry_row;
    struct go_frame_rules rules = {0, cfa_in(solver, state), row_rule(entry, entry->return_column)};
    if (!arch_has_link_register(solver->arch))
        return rules;
    bool lacks_frame = is_home(solver, state) && !state->registers[solver->arch->sp].offset;
    if (solver->frame_size <= 0 && state->has_called)
        rules.cfa.kind = RULE_UNDEFINED;
    else if (solver->frame_size > 0 && !lacks_frame)
        rules.return_address = rule_load(BASE_CFA, -entry->cfa.offset - solver->frame_size, 0);
    return rules;
}

void go_stack_flow_init(struct go_stack_flow *flow, const struct arch *arch,
                        const go_instructions *code)
{
    AUTO_FREE struct state *states = xcalloc(code->count + 1, sizeof *states);
    struct solver solver = {arch, code, states, -1};
    states->is_reached = true;
    states->registers[arch->sp].kind = VALUE_HOME;
    while (make_pass(&solver))
        continue;
    *flow = (struct go_stack_flow){MAX(solver.frame_size, 0)};
    for (size_t i = 0; i < code->count; i++) {
        struct go_frame_rules rules = rules_in(&solver, &states[i]);
        rules.link_address = code->items[i].link_address;
        vector_push(&flow->rules, rules);
    }
}

void go_stack_flow_deinit(struct go_stack_flow *flow)
{
    vector_deinit(&flow->rules);
}

bool go_stack_flow_row(const struct go_stack_flow *flow, const struct arch *arch,
                       uint64_t link_address, struct row *row)
{
    size_t before = count_at_most(flow->rules.items, flow->rules.count, link_address, link_address);
    const struct go_frame_rules *rules = before ? &flow->rules.items[before - 1] : NULL;
    if (!rules || rules->link_address != link_address || rules->cfa.kind == RULE_UNDEFINED)
        return false;
    row_copy(row, arch->entry_row);
    row->start = link_address;
    row->end = link_address + 1;
    row->cfa = rules->cfa;
    for (uint32_t left = arch->callee_saved; left; left &= left - 1)
        row_set_rule(row, __builtin_ctz(left), (struct rule){.kind = RULE_UNDEFINED});
    row_set_rule(row, row->return_column, rules->return_address);
    return true;
}
