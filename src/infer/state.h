/* What is known before one instruction, on every path that leads to it.
 *
 * One assumption lies under all of it: a store to an address that is not known to be on the stack
 * overwrites no saved register, and neither does a callee. */
#pragma once

#include <string.h>

#include "arch/decoder.h"
#include "infer/value.h"

enum { STATE_MAX_SLOTS = 24 };

/* A word on the stack that holds an entry value, or an address that gives the CFA. */
struct slot {
    struct value place, content;
};

struct state {
    struct value registers[REGISTER_NONE + 1];
    uint32_t slot_count;
    uint32_t signature;                 /* enum signature, of each copy of the return address */
    struct slot slots[STATE_MAX_SLOTS]; /* the oldest first */
};

/* An architecture's calling convention, in the terms of states. */
struct convention {
    uint8_t sp, fp, return_column, register_count, red_zone;
    uint8_t first_extra_column, frame_style;
    uint16_t least_constant;
    int32_t cfa_above_sp;
    uint64_t link;      /* the bit of the register that a call leaves the return address in, or 0 */
    uint64_t preserved; /* a bit for each register that a call keeps, sp apart */
    uint64_t scratch;   /* and for each that it need not */
    struct state entry;
};

void convention_init(struct convention *convention, const struct decoder *decoder);

/* A register's DWARF number. */
static inline unsigned convention_column(const struct convention *convention, unsigned reg)
{
    return reg < ARCH_WALKED_REGISTERS
               ? reg
               : reg - ARCH_WALKED_REGISTERS + convention->first_extra_column;
}

/* The other way; REGISTER_NONE for one that is not tracked. */
static inline unsigned convention_register(const struct convention *convention, unsigned column)
{
    unsigned extra = column - convention->first_extra_column + ARCH_WALKED_REGISTERS;
    if (column < ARCH_WALKED_REGISTERS)
        return column;
    return extra >= ARCH_WALKED_REGISTERS && extra < convention->register_count ? extra
                                                                                : REGISTER_NONE;
}

static inline void state_copy(struct state *to, const struct state *from)
{
    memcpy(to, from, offsetof(struct state, slots) + from->slot_count * sizeof *from->slots);
}

/* What the word at a place holds. */
static inline struct value state_load(const struct state *state, struct value place)
{
    for (size_t i = 0; i < state->slot_count; i++)
        if (value_equal(state->slots[i].place, place))
            return state->slots[i].content;
    return (struct value){0};
}

/* Runs an instruction. A stack address that cannot be computed becomes the new `anchor`. Returns
 * whether the row may have changed. */
bool state_apply(struct state *state, const struct convention *convention,
                 const struct instruction *instruction, const struct effect *effects,
                 uint32_t anchor);

/* A quick test that merging `incoming` into `old` would change nothing. It may miss a case. */
bool state_surely_includes(const struct state *old, const struct state *incoming,
                           const struct convention *convention);

/* Whether they agree on all that can have a part in a row. */
bool state_has_same_frame(const struct state *a, const struct state *b,
                          const struct convention *convention);

/* Makes `merged` what holds in both. If their stack pointers differ, it becomes the `anchor`.
 * Returns whether that is less than `old` knew. */
bool state_merge(struct state *merged, const struct state *old, const struct state *incoming,
                 const struct convention *convention, uint32_t anchor);
