#include "unwind/step.h"

#include "unwind/expression.h"

/* The rule's value, or for a rule that loads, its address. `cfa` is NULL in the CFA's own rule. */
static enum walk_end locate(const struct step *step, const struct rule *rule, const uint64_t *cfa,
                            uint64_t *place)
{
    uint64_t words = 0;
    switch (rule->kind) {
    case RULE_SAME:
        return step_register(step, rule->column, place);
    case RULE_SUM:
    case RULE_LOAD:
        if (rule->base == BASE_CFA && cfa)
            *place = *cfa;
        else if (step_register(step, rule->base, place) != WALK_ONWARD)
            return WALK_NO_REGISTER;
        if (rule->vectors && step_register(step, step->arch->vector_length, &words) != WALK_ONWARD)
            return WALK_NO_REGISTER;
        *place += rule->offset + rule->vectors * words * ARCH_WORD_SIZE;
        return WALK_ONWARD;
    case RULE_EXPRESSION:
    case RULE_LOAD_EXPRESSION:
        return expression_evaluate(step, rule, cfa, place);
    default:
        return WALK_NO_REGISTER;
    }
}

static enum walk_end evaluate(const struct step *step, const struct rule *rule, const uint64_t *cfa,
                              uint64_t *value)
{
    enum walk_end end = locate(step, rule, cfa, value);
    if (end != WALK_ONWARD || (rule->kind != RULE_LOAD && rule->kind != RULE_LOAD_EXPRESSION))
        return end;
    if (!memory_read(step->memory, *value, value, sizeof *value))
        return WALK_UNREADABLE;
    if (rule->kind == RULE_LOAD)
        *value += rule->addend;
    return WALK_ONWARD;
}

/* Compilers do not withdraw a "saved at" rule when the epilogue reloads the register. The slot then
 * lies under the stack pointer, where a copy of the stack has nothing, and the register itself has
 * the value. */
static bool was_reloaded(const struct step *step, const struct rule *rule, uint64_t cfa)
{
    uint64_t slot;
    return rule->kind == RULE_LOAD && locate(step, rule, &cfa, &slot) == WALK_ONWARD &&
           slot < step->registers->value[step->arch->sp];
}

/* Returns why the register is lost, if it is. */
static enum walk_end restore(const struct step *step, const struct rule *rule, uint64_t cfa,
                             struct registers *caller)
{
    uint64_t value;
    enum walk_end end = evaluate(step, rule, &cfa, &value);
    if (end == WALK_UNREADABLE && was_reloaded(step, rule, cfa))
        return WALK_ONWARD;
    if (end == WALK_ONWARD)
        registers_set(step->arch, caller, rule->column, value);
    else
        registers_forget(step->arch, caller, rule->column);
    return end;
}

enum walk_end step_apply(const struct step *step, const struct row *row, struct registers *caller)
{
    const struct arch *arch = step->arch;
    struct rule return_rule = row_rule(row, row->return_column);
    if (return_rule.kind == RULE_UNDEFINED)
        return WALK_ROOT;
    uint64_t cfa, return_address;
    enum walk_end end = evaluate(step, &row->cfa, NULL, &cfa);
    if (end == WALK_ONWARD)
        end = evaluate(step, &return_rule, &cfa, &return_address);
    if (end != WALK_ONWARD)
        return end;

    *caller = *step->registers;
    caller->pc = row->is_return_signed ? return_address & arch->code_address_mask : return_address;
    caller->value[arch->sp] = cfa - arch->cfa_above_sp;
    for (const struct rule *rule = row->rules; rule != row->rules + row->rule_count; rule++) {
        if (rule->column == arch->pc || arch_register_index(arch, rule->column) < 0)
            continue;
        end = restore(step, rule, cfa, caller);
        if (end != WALK_ONWARD && rule->column == arch->sp)
            return end;
    }
    /* The call has overwritten what the caller had in a link register. */
    registers_forget(arch, caller, row->return_column);
    return WALK_ONWARD;
}
