#include "infer/state.h"

#include "base/macros.h"

enum {
    /* Compiled code spills many pointers to its locals, which must not crowd out saves. */
    SLOTS_FOR_POINTERS = STATE_MAX_SLOTS / 2,
    POINTERS_AFTER_SAVES = 2,
};

static const struct value unknown;

void convention_init(struct convention *convention, const struct decoder *decoder)
{
    const struct arch *arch = decoder->arch;
    uint64_t all = register_bit(decoder->register_count) - 1;
    uint64_t preserved = arch->callee_saved | (all & UINT64_MAX << ARCH_WALKED_REGISTERS);
    *convention = (struct convention){
        .sp = arch->sp,
        .fp = arch->fp,
        .return_column = arch->entry_row->return_column,
        .register_count = decoder->register_count,
        .red_zone = decoder->red_zone,
        .first_extra_column = decoder->first_extra_column,
        .frame_style = decoder->frame_style,
        .least_constant = decoder->least_frame_constant,
        .cfa_above_sp = arch->cfa_above_sp,
        .link = all & register_bit(arch->entry_row->return_column),
        .preserved = preserved,
        .scratch = all & ~preserved & ~register_bit(arch->sp),
    };
    struct state *entry = &convention->entry;
    for (unsigned column = 0; column < decoder->register_count; column++)
        if (preserved >> column & 1)
            entry->registers[column] = value_entry(column);
    entry->registers[arch->sp] = value_stack(ANCHOR_CFA, -arch->entry_row->cfa.offset);

    struct value return_address = value_entry(convention->return_column);
    struct rule rule = row_rule(arch->entry_row, convention->return_column);
    if (rule.kind == RULE_LOAD)
        entry->slots[entry->slot_count++] =
            (struct slot){value_stack(ANCHOR_CFA, rule.offset), return_address};
    else
        entry->registers[convention->return_column] = return_address;
}

/* One instruction being run. */
struct execution {
    struct state *state;
    const struct convention *convention;
    uint32_t anchor;
    bool touches_frame;
};

static bool is_redundant(const struct state *state, const struct slot *slot)
{
    return value_kind(slot->content) == VALUE_ENTRY &&
           value_equal(state->registers[value_tag(slot->content)], slot->content);
}

/* Forgets the slots that start from `low` to below `high` bytes above a place. */
static void forget_slots(struct execution *run, struct value place, int64_t low, int64_t high,
                         bool only_redundant)
{
    struct state *state = run->state;
    for (size_t i = state->slot_count; i--;) {
        struct slot *slot = &state->slots[i];
        int64_t distance = value_number(slot->place) - value_number(place);
        if (LIKELY(distance < low || distance >= high) || !value_comparable(slot->place, place) ||
            (only_redundant && !is_redundant(state, slot)))
            continue;
        if (i != --state->slot_count)
            memmove(slot, slot + 1, (state->slot_count - i) * sizeof *slot);
        run->touches_frame = true;
    }
}

static void set(struct execution *run, unsigned reg, struct value value)
{
    struct value old = run->state->registers[reg];
    run->state->registers[reg] = value;
    run->touches_frame |= value_is_of_frame((struct value){old.bits | value.bits});
    if (LIKELY(reg != run->convention->sp))
        return;
    if (value_kind(value) != VALUE_STACK)
        value = run->state->registers[reg] = value_stack(run->anchor, 0);
    run->touches_frame = true;
    if (!value_comparable(old, value) || value_number(value) <= value_number(old))
        return;
    /* A register that has been popped no longer depends on its slot. */
    forget_slots(run, value, value_number(old) - value_number(value), 0, true);
    forget_slots(run, value, INT64_MIN, -run->convention->red_zone, false);
}

static struct value sum(const struct state *state, const struct effect *effect)
{
    struct value base =
        effect->base == REGISTER_NONE ? value_constant(0) : state->registers[effect->base];
    if (LIKELY(effect->index == REGISTER_NONE))
        return value_add(base, effect->offset);
    struct value index = state->registers[effect->index];
    if (value_kind(index) == VALUE_CONSTANT)
        return value_add(base, effect->offset + (uint64_t)value_number(index) * effect->scale);
    if (value_kind(base) == VALUE_CONSTANT && effect->scale == 1)
        return value_add(index, effect->offset + (uint64_t)value_number(base));
    return unknown;
}

/* Small constants are neither addresses nor sizes of frames. Loop counters start as such, and
 * forgetting them at once saves a second pass over the loop. */
static struct value narrow(struct value value, const struct effect *effect, int64_t least_constant)
{
    if (value_kind(value) != VALUE_CONSTANT)
        return effect->size == ARCH_WORD_SIZE ? value : unknown;
    int64_t number = value_number(value);
    bool fits = effect->size == ARCH_WORD_SIZE || number >> (8 * effect->size - 1) == 0;
    return fits && MAX(number, -number) >= least_constant ? value : unknown;
}

static bool has_room_for(const struct state *state, struct value content)
{
    if (state->slot_count == STATE_MAX_SLOTS || !value_gives_cfa(content))
        return state->slot_count < STATE_MAX_SLOTS && value_kind(content) == VALUE_ENTRY;
    if (state->slot_count < SLOTS_FOR_POINTERS)
        return true;
    size_t pointers = 0;
    for (size_t i = 0; i < state->slot_count; i++)
        pointers += value_gives_cfa(state->slots[i].content);
    return pointers < POINTERS_AFTER_SAVES;
}

static void store(struct execution *run, const struct effect *effect)
{
    struct state *state = run->state;
    struct value place = sum(state, effect), content = state->registers[effect->reg];
    if (value_kind(place) != VALUE_STACK)
        return;
    forget_slots(run, place, 1 - ARCH_WORD_SIZE, effect->size, false);
    if (effect->size == ARCH_WORD_SIZE && has_room_for(state, content)) {
        state->slots[state->slot_count++] = (struct slot){place, content};
        run->touches_frame = true;
    }
}

static struct value load(const struct state *state, const struct effect *effect)
{
    struct value place = sum(state, effect);
    bool may_be_slot = effect->size == ARCH_WORD_SIZE && value_kind(place) == VALUE_STACK;
    return may_be_slot ? state_load(state, place) : unknown;
}

static struct value mask(const struct execution *run, const struct effect *effect)
{
    struct value value = run->state->registers[effect->base];
    if (value_kind(value) == VALUE_CONSTANT)
        return value_constant(value_number(value) & effect->offset);
    bool aligns = value_kind(value) == VALUE_STACK && effect->offset < 0;
    return aligns ? value_stack(run->anchor, 0) : unknown;
}

static void forget_copies(struct state *state, struct value value)
{
    for (unsigned reg = 0; reg < TRACKED_REGISTERS; reg++)
        if (value_equal(state->registers[reg], value))
            state->registers[reg] = unknown;
    size_t kept = 0;
    for (size_t i = 0; i < state->slot_count; i++)
        if (!value_equal(state->slots[i].content, value))
            state->slots[kept++] = state->slots[i];
    state->slot_count = kept;
}

/* A row has one word on the signature, so only copies that have the same are tracked. Code strips
 * it to look at the address, and returns with the copy that it has saved. */
static void sign(struct execution *run, unsigned reg, enum signature signature)
{
    struct state *state = run->state;
    struct value address = value_entry(run->convention->return_column);
    bool is_signed = state->signature != SIGNATURE_NONE;
    if (signature == SIGNATURE_STRIPPED && !is_signed)
        return;
    if (signature == SIGNATURE_STRIPPED || !value_equal(state->registers[reg], address) ||
        is_signed == (signature != SIGNATURE_NONE))
        return set(run, reg, unknown);
    forget_copies(state, address);
    state->signature = signature;
    set(run, reg, address);
}

static void apply_effect(struct execution *run, const struct effect *effect)
{
    const struct state *state = run->state;
    switch (effect->kind) {
    case EFFECT_SET:
        set(run, effect->reg, narrow(sum(state, effect), effect, run->convention->least_constant));
        break;
    case EFFECT_ADDRESS:
    case EFFECT_PAGE:
        set(run, effect->reg, value_constant(effect->offset));
        break;
    case EFFECT_MASK:
        set(run, effect->reg, mask(run, effect));
        break;
    case EFFECT_SIGN:
        sign(run, effect->reg, effect->offset);
        break;
    case EFFECT_LOAD:
        set(run, effect->reg, load(state, effect));
        break;
    case EFFECT_STORE:
        store(run, effect);
        break;
    default:
        break;
    }
}

static void clobber(struct execution *run, uint64_t registers)
{
    struct value lost = unknown;
    uint64_t sp = register_bit(run->convention->sp);
    for (uint64_t left = registers & ~sp; left; left &= left - 1) {
        struct value *value = &run->state->registers[__builtin_ctzll(left)];
        lost.bits |= value->bits;
        *value = unknown;
    }
    run->touches_frame |= value_is_of_frame(lost);
    if (registers & sp)
        set(run, run->convention->sp, unknown);
}

__attribute__((flatten)) bool state_apply(struct state *state, const struct convention *convention,
                                          const struct instruction *instruction,
                                          const struct effect *effects, uint32_t anchor)
{
    struct execution run = {state, convention, anchor};
    state->registers[REGISTER_SCRATCH] = unknown;
    for (const struct effect *end = effects + instruction->effect_count; effects != end; effects++)
        apply_effect(&run, effects);
    if (instruction->clobbered)
        clobber(&run, instruction->clobbered);
    if (instruction->control == CONTROL_CALL)
        forget_slots(&run, state->registers[convention->sp], INT64_MIN, 0, false);
    return run.touches_frame;
}

static void keep_if_held(struct state *merged, struct slot slot, const struct state *incoming,
                         struct value place)
{
    if (merged->slot_count < STATE_MAX_SLOTS &&
        value_equal(state_load(incoming, place), slot.content))
        merged->slots[merged->slot_count++] = slot;
}

/* A slot holds in both if it is at the same place, or as far from a moved stack pointer. */
static void merge_slots(struct state *merged, const struct state *old, const struct state *incoming,
                        unsigned sp, uint32_t anchor)
{
    struct value old_sp = old->registers[sp], incoming_sp = incoming->registers[sp];
    bool has_moved = !value_equal(old_sp, incoming_sp);
    merged->slot_count = 0;
    for (size_t i = 0; i < old->slot_count; i++) {
        struct slot slot = old->slots[i];
        if (!has_moved || value_tag(slot.place) != anchor)
            keep_if_held(merged, slot, incoming, slot.place);
        if (!has_moved || !value_comparable(slot.place, old_sp))
            continue;
        int64_t distance = value_number(slot.place) - value_number(old_sp);
        keep_if_held(merged, (struct slot){value_stack(anchor, distance), slot.content}, incoming,
                     value_add(incoming_sp, distance));
    }
}

static bool has_same_slots(const struct state *a, const struct state *b)
{
    return a->slot_count == b->slot_count &&
           memcmp(a->slots, b->slots, a->slot_count * sizeof *a->slots) == 0;
}

/* The bits of two values. Comparing registers is much of the work, and takes no branch this way. */
typedef uint64_t pair __attribute__((vector_size(2 * sizeof(struct value))));

static pair pair_at(const struct state *state, unsigned reg)
{
    pair bits;
    memcpy(&bits, &state->registers[reg], sizeof bits);
    return bits;
}

bool state_surely_includes(const struct state *old, const struct state *incoming,
                           const struct convention *convention)
{
    pair differences = {old->signature ^ incoming->signature};
    for (unsigned i = 0; i < convention->register_count; i += 2) {
        pair known = pair_at(old, i), is_known = (known | known >> 1) & 1;
        differences |= (known ^ pair_at(incoming, i)) & -is_known;
    }
    return !(differences[0] | differences[1]) && has_same_slots(old, incoming);
}

bool state_has_same_frame(const struct state *a, const struct state *b,
                          const struct convention *convention)
{
    if (!value_equal(a->registers[convention->sp], b->registers[convention->sp]))
        return false;
    pair differences = {a->signature ^ b->signature};
    for (unsigned i = 0; i < convention->register_count; i += 2) {
        pair is_of_frame = (pair_at(a, i) | pair_at(b, i)) >> 1 & 1;
        differences |= (pair_at(a, i) ^ pair_at(b, i)) & -is_of_frame;
    }
    return !(differences[0] | differences[1]) && has_same_slots(a, b);
}

bool state_merge(struct state *merged, const struct state *old, const struct state *incoming,
                 const struct convention *convention, uint32_t anchor)
{
    unsigned sp = convention->sp;
    state_copy(merged, old);
    if (old->signature != incoming->signature)
        merged->signature = SIGNATURE_UNKNOWN;
    uint64_t changes = merged->signature ^ old->signature;
    for (unsigned i = 0; i < convention->register_count; i++) {
        if (value_equal(old->registers[i], incoming->registers[i]))
            continue;
        merged->registers[i] = i == sp ? value_stack(anchor, 0) : unknown;
        changes |= merged->registers[i].bits ^ old->registers[i].bits;
    }
    if (value_equal(old->registers[sp], incoming->registers[sp]) && has_same_slots(old, incoming))
        return changes;
    merge_slots(merged, old, incoming, sp, anchor);
    return changes || !has_same_slots(merged, old);
}
