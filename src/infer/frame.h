/* Reads from a state where the caller's registers are. */
#pragma once

#include "infer/state.h"

/* A state often knows several ways to a value. These give the one that a profiler can best use, or
 * RULE_UNDEFINED if there is none. */
struct rule frame_cfa_rule(const struct state *state, const struct convention *convention);
struct rule frame_register_rule(const struct state *state, const struct convention *convention,
                                unsigned column);

/* False if the CFA or the return address is lost. Leaves the addresses unset. */
bool frame_row(const struct state *state, const struct convention *convention, struct row *row);

/* A bit for each register whose entry value can be found, with that of sp for the CFA. */
uint64_t frame_recoverable(const struct state *state, const struct convention *convention);

/* Whether the frame pointer is set up as compilers do it. */
bool frame_has_pointer(const struct state *state, const struct convention *convention);

/* Whether the stack pointer and the return address are where they were at the entry. */
bool frame_is_empty(const struct state *state, const struct convention *convention);

/* What a rule of kind RULE_SAME, RULE_SUM or RULE_LOAD yields. */
static inline struct value frame_evaluate(const struct state *state,
                                          const struct convention *convention,
                                          const struct rule *rule)
{
    unsigned base = rule->kind == RULE_SAME ? rule->column : rule->base;
    struct value value = base == BASE_CFA ? value_stack(ANCHOR_CFA, 0)
                                          : state->registers[convention_register(convention, base)];
    if (rule->kind == RULE_SAME)
        return value;
    value = value_add(value, rule->offset);
    return rule->kind == RULE_LOAD ? value_add(state_load(state, value), rule->addend) : value;
}
