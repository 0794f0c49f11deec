#include "infer/symbolic.h"

enum { FURTHEST_LOCAL = 4096 }; /* under a frame pointer */

static const struct term unknown;

struct term term_place(struct term term)
{
    if (!term.is_known || !term.loads || term.offset)
        return unknown;
    term.offset = term.at[--term.loads];
    term.at[term.loads] = 0;
    return term;
}

void symbolic_init(struct symbolic *state, const struct arch *arch)
{
    *state = (struct symbolic){arch};
    for (unsigned reg = 0; reg < ARCH_WALKED_REGISTERS; reg++)
        state->registers[reg] = term_register(reg);
    state->registers[REGISTER_NONE] = term_register(REGISTER_NONE);
}

bool symbolic_is_of_stack(const struct symbolic *state, struct term term)
{
    return term.is_known && (term.base == state->arch->sp || term.base == state->arch->fp);
}

struct term symbolic_load(const struct symbolic *state, struct term place)
{
    if (!symbolic_is_of_stack(state, place))
        return unknown;
    for (unsigned i = 0; i < state->slot_count; i++)
        if (term_equal(state->slots[i].place, place))
            return state->slots[i].content;
    if (place.loads == SYMBOLIC_MAX_LOADS || place.offset != (int32_t)place.offset)
        return unknown;
    place.at[place.loads++] = (int32_t)place.offset;
    place.offset = 0;
    return place;
}

/* Saved registers are what matters, so data is the first to go without a slot. */
static bool store(struct symbolic *state, struct term place, unsigned size, struct term content)
{
    if (!symbolic_is_of_stack(state, place))
        return true;
    struct symbolic_slot *same = NULL, *spare = NULL;
    for (struct symbolic_slot *slot = state->slots; slot < state->slots + state->slot_count;
         slot++) {
        uint64_t distance = (uint64_t)slot->place.offset - place.offset;
        if (term_comparable(slot->place, place) &&
            (distance < size || -distance < ARCH_WORD_SIZE)) {
            slot->content = unknown;
            same = distance ? same : slot;
        }
        if (!slot->content.is_known || term_is_constant(slot->content))
            spare = slot;
    }
    if (!same)
        same = state->slot_count < SYMBOLIC_MAX_SLOTS ? &state->slots[state->slot_count++] : spare;
    if (same)
        *same = (struct symbolic_slot){place, size == ARCH_WORD_SIZE ? content : unknown};
    return same;
}

static struct term sum(const struct symbolic *state, const struct effect *effect)
{
    struct term base = state->registers[effect->base], index = state->registers[effect->index];
    if (term_is_constant(index))
        return term_add(base, (uint64_t)index.offset * effect->scale + effect->offset);
    if (term_is_constant(base) && effect->scale == 1)
        return term_add(index, (uint64_t)base.offset + effect->offset);
    return unknown;
}

static struct term narrow(struct term term, const struct effect *effect)
{
    if (effect->size >= ARCH_WORD_SIZE)
        return term;
    if (!term_is_constant(term) || !effect->size)
        return unknown;
    unsigned spare_bits = 64 - 8 * effect->size;
    uint64_t high = (uint64_t)term.offset << spare_bits;
    term.offset = effect->is_signed ? (int64_t)high >> spare_bits : (int64_t)(high >> spare_bits);
    return term;
}

static struct term place_of(struct symbolic *state, const struct effect *effect)
{
    struct term place = sum(state, effect);
    state->uses_fp |= term_comparable(place, term_register(state->arch->fp)) &&
                      effect->base == state->arch->fp && place.offset < 0 &&
                      place.offset >= -FURTHEST_LOCAL;
    return place;
}

static struct term result_of(struct symbolic *state, const struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_SET:
        state->uses_fp |= effect->reg == state->arch->sp &&
                          term_comparable(sum(state, effect), term_register(state->arch->fp));
        return narrow(sum(state, effect), effect);
    case EFFECT_ADDRESS:
    case EFFECT_PAGE:
        return term_add(term_register(REGISTER_NONE), effect->offset);
    case EFFECT_LOAD:
        return effect->size == ARCH_WORD_SIZE ? symbolic_load(state, place_of(state, effect))
                                              : unknown;
    default:
        return unknown;
    }
}

static void forget(struct symbolic *state, uint64_t registers)
{
    for (registers &= register_bit(REGISTER_NONE) - 1; registers; registers &= registers - 1)
        state->registers[__builtin_ctzll(registers)] = unknown;
}

void symbolic_call(struct symbolic *state)
{
    const struct arch *arch = state->arch;
    forget(state, ~(arch->callee_saved | register_bit(arch->sp)));
    if (arch_has_link_register(arch))
        forget(state, register_bit(arch->entry_row->return_column));
}

bool symbolic_apply(struct symbolic *state, const struct instruction *instruction,
                    const struct effect *effects)
{
    state->registers[REGISTER_SCRATCH] = unknown;
    for (const struct effect *effect = effects; effect < effects + instruction->effect_count;
         effect++) {
        if (effect->kind == EFFECT_STORE) {
            struct term content =
                effect->reg == REGISTER_NONE ? unknown : state->registers[effect->reg];
            if (!store(state, place_of(state, effect), effect->size, content))
                return false;
        } else if (effect->kind != EFFECT_COMPARE && effect->kind != EFFECT_SIGN &&
                   effect->reg != REGISTER_NONE) {
            state->registers[effect->reg] = result_of(state, effect);
        }
    }
    forget(state, instruction->clobbered);
    return true;
}
