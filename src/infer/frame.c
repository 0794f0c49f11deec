#include "infer/frame.h"

static const struct rule nowhere = {.kind = RULE_UNDEFINED};

bool frame_has_pointer(const struct state *state, const struct convention *convention)
{
    struct value fp = state->registers[convention->fp], sp = state->registers[convention->sp];
    if (convention->frame_style == FRAME_COPY_OF_SP)
        return value_gives_cfa(fp) && (value_equal(fp, sp) || !value_gives_cfa(sp));
    return value_equal(state_load(state, fp), value_entry(convention->fp));
}

bool frame_is_empty(const struct state *state, const struct convention *convention)
{
    const struct state *entry = &convention->entry;
    unsigned column = convention->return_column;
    struct value held =
        entry->slot_count ? state_load(state, entry->slots[0].place) : state->registers[column];
    return value_equal(state->registers[convention->sp], entry->registers[convention->sp]) &&
           value_equal(held, value_entry(column)) && state->signature == SIGNATURE_NONE;
}

/* A register that points near a place on the stack, or REGISTER_NONE. The frame pointer comes first
 * because it stays true even if a callee pops its arguments; scratch registers come last. */
static unsigned register_near(const struct state *state, const struct convention *convention,
                              struct value place)
{
    if (value_comparable(state->registers[convention->fp], place) &&
        frame_has_pointer(state, convention))
        return convention->fp;
    if (value_comparable(state->registers[convention->sp], place))
        return convention->sp;
    const uint32_t choices[] = {convention->preserved, convention->scratch};
    for (unsigned i = 0; i < 2; i++)
        for (uint32_t left = choices[i]; left; left &= left - 1)
            if (value_comparable(state->registers[__builtin_ctz(left)], place))
                return __builtin_ctz(left);
    return REGISTER_NONE;
}

/* The rule that loads a slot by way of a register. */
static struct rule load_rule(const struct state *state, const struct convention *convention,
                             const struct slot *slot, int32_t addend)
{
    unsigned base = register_near(state, convention, slot->place);
    if (base == REGISTER_NONE)
        return nowhere;
    return rule_load(base, value_number(slot->place) - value_number(state->registers[base]),
                     addend);
}

/* A sample's copy of the stack starts at the stack pointer. */
static bool is_under_sp(const struct state *state, const struct convention *convention,
                        const struct slot *slot)
{
    struct value sp = state->registers[convention->sp];
    return value_comparable(slot->place, sp) && value_number(slot->place) < value_number(sp);
}

static struct rule cfa_from_slot(const struct state *state, const struct convention *convention,
                                 bool may_be_under_sp)
{
    for (size_t i = 0; i < state->slot_count; i++) {
        const struct slot *slot = &state->slots[i];
        if (!value_gives_cfa(slot->content) || value_gives_cfa(slot->place) ||
            (!may_be_under_sp && is_under_sp(state, convention, slot)))
            continue;
        struct rule rule = load_rule(state, convention, slot, -value_number(slot->content));
        if (rule.kind != RULE_UNDEFINED)
            return rule;
    }
    return nowhere;
}

struct rule frame_cfa_rule(const struct state *state, const struct convention *convention)
{
    unsigned base = register_near(state, convention, value_stack(ANCHOR_CFA, 0));
    bool is_steady =
        base == convention->sp || (base == convention->fp && frame_has_pointer(state, convention));
    struct rule rule = is_steady ? nowhere : cfa_from_slot(state, convention, false);
    if (rule.kind != RULE_UNDEFINED)
        return rule;
    if (base == REGISTER_NONE)
        return cfa_from_slot(state, convention, true);
    return rule_sum(base, -value_number(state->registers[base]));
}

static struct rule rule_for_slot(const struct state *state, const struct convention *convention,
                                 const struct slot *slot)
{
    return value_gives_cfa(slot->place) ? rule_load(BASE_CFA, value_number(slot->place), 0)
                                        : load_rule(state, convention, slot, 0);
}

/* A slot comes before the register itself, which a callee with a private convention may change. */
struct rule frame_register_rule(const struct state *state, const struct convention *convention,
                                unsigned column)
{
    struct value wanted = value_entry(column);
    struct rule under_sp = nowhere;
    for (size_t i = 0; i < state->slot_count; i++) {
        const struct slot *slot = &state->slots[i];
        if (!value_equal(slot->content, wanted))
            continue;
        struct rule rule = rule_for_slot(state, convention, slot);
        if (rule.kind == RULE_UNDEFINED)
            continue;
        if (!is_under_sp(state, convention, slot))
            return rule;
        under_sp = rule;
    }
    if (value_equal(state->registers[column], wanted))
        return (struct rule){.kind = RULE_SAME};
    for (unsigned holder = 0; holder < convention->register_count; holder++)
        if (value_equal(state->registers[holder], wanted))
            return rule_sum(convention_column(convention, holder), 0);
    return under_sp;
}

static uint64_t recovered_columns(const struct convention *convention)
{
    return convention->preserved | register_bit(convention->return_column) |
           (convention->cfa_above_sp ? register_bit(convention->sp) : 0);
}

/* Where the CFA is not the caller's stack pointer, libgcc needs to be told what is. */
static struct rule sp_rule(const struct state *state, const struct convention *convention)
{
    unsigned sp = convention->sp;
    return value_equal(state->registers[sp], convention->entry.registers[sp])
               ? (struct rule){.kind = RULE_SAME}
               : rule_sum(BASE_CFA, -convention->cfa_above_sp);
}

/* Returns the registers that have a slot, and for each of them sets the oldest. */
static uint64_t find_saves(const struct state *state, const struct slot *saves[TRACKED_REGISTERS])
{
    uint64_t saved = 0;
    for (const struct slot *slot = state->slots + state->slot_count; slot-- != state->slots;) {
        if (value_kind(slot->content) != VALUE_ENTRY)
            continue;
        saves[value_tag(slot->content)] = slot;
        saved |= register_bit(value_tag(slot->content));
    }
    return saved;
}

bool frame_row(const struct state *state, const struct convention *convention, struct row *row)
{
    const struct slot *saves[TRACKED_REGISTERS];
    uint64_t saved = find_saves(state, saves);
    row->cfa = frame_cfa_rule(state, convention);
    row->return_column = convention->return_column;
    row->is_signal_frame = false;
    row->is_return_signed = state->signature != SIGNATURE_NONE;
    struct rule *rule = row->rules;
    for (uint64_t left = recovered_columns(convention); left; left &= left - 1) {
        unsigned reg = __builtin_ctzll(left);
        bool is_saved = saved >> reg & 1;
        if (!is_saved && value_equal(state->registers[reg], value_entry(reg)))
            continue;
        if (is_saved && value_gives_cfa(saves[reg]->place) &&
            !is_under_sp(state, convention, saves[reg])) {
            *rule = rule_load(BASE_CFA, value_number(saves[reg]->place), 0);
        } else {
            *rule = reg == convention->sp ? sp_rule(state, convention)
                                          : frame_register_rule(state, convention, reg);
            if (rule->kind == RULE_UNDEFINED && reg == convention->return_column)
                return false;
        }
        rule->column = convention_column(convention, reg);
        rule += rule->kind != RULE_SAME;
    }
    row->rule_count = rule - row->rules;
    return row->cfa.kind != RULE_UNDEFINED && state->signature != SIGNATURE_UNKNOWN;
}

uint64_t frame_recoverable(const struct state *state, const struct convention *convention)
{
    uint64_t found = (uint64_t)(frame_cfa_rule(state, convention).kind != RULE_UNDEFINED)
                     << convention->sp;
    for (unsigned i = 0; i < convention->register_count; i++)
        if (value_kind(state->registers[i]) == VALUE_ENTRY)
            found |= (uint64_t)1 << value_tag(state->registers[i]);
    for (size_t i = 0; i < state->slot_count; i++)
        if (value_kind(state->slots[i].content) == VALUE_ENTRY)
            found |= (uint64_t)1 << value_tag(state->slots[i].content);
    if (state->signature == SIGNATURE_UNKNOWN)
        found &= ~register_bit(convention->return_column);
    return found;
}
