/* What registers and the stack hold some instructions after a starting point, in terms of what they
 * held there. A store that is not known to be on the stack is taken to overwrite nothing on it. */
#pragma once

#include "arch/decoder.h"

enum { SYMBOLIC_MAX_LOADS = 2, SYMBOLIC_MAX_SLOTS = 32 };

/* With no loads, base + offset. With one, [base + at[0]] + offset, and so on. A constant has the
 * base REGISTER_NONE. A zeroed term is unknown. */
struct term {
    int64_t offset;
    int32_t at[SYMBOLIC_MAX_LOADS];
    uint8_t base, loads;
    bool is_known;
};

struct symbolic {
    const struct arch *arch;
    struct term registers[REGISTER_NONE + 1];
    bool uses_fp; /* it has found a local variable, or the stack, by the first frame pointer */
    unsigned slot_count;
    struct symbolic_slot {
        struct term place, content;
    } slots[SYMBOLIC_MAX_SLOTS];
};

static inline struct term term_add(struct term term, uint64_t addend)
{
    term.offset = (int64_t)(term.offset + addend);
    return term;
}

/* Whether both are known, and differ in their offsets at most. */
static inline bool term_comparable(struct term a, struct term b)
{
    return a.is_known && b.is_known && a.base == b.base && a.loads == b.loads &&
           a.at[0] == b.at[0] && a.at[1] == b.at[1];
}

static inline bool term_equal(struct term a, struct term b)
{
    return term_comparable(a, b) && a.offset == b.offset;
}

static inline struct term term_register(unsigned reg)
{
    return (struct term){.base = reg, .is_known = true};
}

static inline bool term_is_constant(struct term term)
{
    return term.is_known && term.base == REGISTER_NONE;
}

/* Where a word was loaded from; unknown if the term is no such word. */
struct term term_place(struct term term);

void symbolic_init(struct symbolic *state, const struct arch *arch);

/* Whether the term comes from the first stack pointer or frame pointer. */
bool symbolic_is_of_stack(const struct symbolic *state, struct term term);

struct term symbolic_load(const struct symbolic *state, struct term place);

/* Forgets what a callee may change. */
void symbolic_call(struct symbolic *state);

/* False if there is no room to remember what the instruction stores. */
bool symbolic_apply(struct symbolic *state, const struct instruction *instruction,
                    const struct effect *effects);
