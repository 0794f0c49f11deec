#include "cfi/plan.h"

#include <dwarf.h>

enum { SHORT_COLUMNS = 64, SHORT_BASES = 32 };

static bool is_factored(int64_t offset)
{
    return offset % CFI_DATA_ALIGNMENT == 0;
}

static uint8_t cfa_operation(const struct rule *old, const struct rule *next)
{
    if (next->kind != RULE_SUM || (next->offset < 0 && !is_factored(next->offset)))
        return DW_CFA_def_cfa_expression;
    /* Half of a sum can change only where the old rule was written as a sum. */
    if (old->kind != RULE_SUM || (old->offset < 0 && !is_factored(old->offset)))
        return DW_CFA_def_cfa;
    if (old->base == next->base)
        return DW_CFA_def_cfa_offset;
    return old->offset == next->offset ? DW_CFA_def_cfa_register : DW_CFA_def_cfa;
}

static uint8_t register_operation(const struct row *initial, const struct rule *rule)
{
    bool is_slot = rule->base == BASE_CFA && is_factored(rule->offset);
    switch (rule->kind) {
    case RULE_SAME:
        /* libgcc takes every restore to mean "same", so nothing else is said with one. */
        return row_rule(initial, rule->column).kind == RULE_SAME ? DW_CFA_restore
                                                                 : DW_CFA_same_value;
    case RULE_SUM:
        if (rule->base != BASE_CFA && rule->offset == 0)
            return DW_CFA_register;
        return is_slot ? DW_CFA_val_offset : DW_CFA_val_expression;
    case RULE_LOAD:
        if (rule->addend)
            return DW_CFA_val_expression;
        return is_slot ? DW_CFA_offset : DW_CFA_expression;
    case RULE_EXPRESSION:
        return DW_CFA_val_expression;
    case RULE_LOAD_EXPRESSION:
        return DW_CFA_expression;
    default:
        return DW_CFA_undefined;
    }
}

static void push(struct cfi_plan *plan, const struct row *row, uint8_t operation, struct rule rule)
{
    vector_push(&plan->changes, (struct cfi_change){row->start, operation, rule});
}

static void push_differences(struct cfi_plan *plan, const struct row *old, const struct row *next)
{
    if (!rule_equal(&old->cfa, &next->cfa))
        push(plan, next, cfa_operation(&old->cfa, &next->cfa), next->cfa);
    for (unsigned i = 0; i < old->rule_count; i++) {
        struct rule rule = row_rule(next, old->rules[i].column);
        if (rule.kind == RULE_SAME)
            push(plan, next, register_operation(plan->initial, &rule), rule);
    }
    for (unsigned i = 0; i < next->rule_count; i++) {
        struct rule before = row_rule(old, next->rules[i].column);
        if (!rule_equal(&before, &next->rules[i]))
            push(plan, next, register_operation(plan->initial, &next->rules[i]), next->rules[i]);
    }
    if (old->is_return_signed != next->is_return_signed)
        push(plan, next, DW_CFA_AARCH64_negate_ra_state, (struct rule){0});
}

static struct cfi_planned_row *planned(struct cfi_plan *plan, size_t number)
{
    return &plan->history[number % CFI_PLAN_HISTORY];
}

static void remember_after(struct cfi_plan *plan, size_t number)
{
    size_t position = planned(plan, number)->next_change;
    vector_reserve(&plan->changes, 1);
    struct cfi_change *at = &plan->changes.items[position];
    memmove(at + 1, at, (plan->changes.count++ - position) * sizeof *at);
    *at = (struct cfi_change){planned(plan, number + 1)->row.start, DW_CFA_remember_state};
}

/* After an epilogue in the middle of a function, the frame is back as it was before. */
static void restore_earlier_row(struct cfi_plan *plan, const struct row *row)
{
    size_t oldest = plan->row_count - MIN(plan->row_count, CFI_PLAN_HISTORY);
    for (size_t number = plan->row_count; number-- > MAX(oldest, plan->first_restorable);) {
        if (row_same_rules(&planned(plan, number)->row, row)) {
            plan->changes.count = planned(plan, plan->row_count - 1)->next_change;
            remember_after(plan, number);
            push(plan, row, DW_CFA_restore_state, (struct rule){0});
            plan->first_restorable = plan->row_count;
            return;
        }
    }
}

void cfi_plan_init(struct cfi_plan *plan, const struct row *initial)
{
    memset(plan, 0, offsetof(struct cfi_plan, history));
    plan->initial = initial;
}

void cfi_plan_deinit(struct cfi_plan *plan)
{
    vector_deinit(&plan->changes);
}

void cfi_plan_add(struct cfi_plan *plan, const struct row *row)
{
    struct cfi_planned_row *last = plan->row_count ? planned(plan, plan->row_count - 1) : NULL;
    if (last && row_same_rules(&last->row, row))
        return;
    size_t first_change = plan->changes.count;
    push_differences(plan, last ? &last->row : plan->initial, row);
    if (last) {
        last->next_change = first_change;
        if (row->rule_count > last->row.rule_count && plan->changes.count - first_change > 1)
            restore_earlier_row(plan, row);
    }
    row_copy(&planned(plan, plan->row_count++)->row, row);
}

void cfi_plan_set_args_size(struct cfi_plan *plan, uint64_t link_address, uint64_t size)
{
    if (size == plan->args_size)
        return;
    vector_push(&plan->changes,
                (struct cfi_change){link_address, DW_CFA_GNU_args_size, {.offset = size}});
    plan->args_size = size;
    /* Unwinders disagree on whether a remembered state includes the size. */
    plan->first_restorable = plan->row_count;
}

static void put_byte(struct buffer *out, unsigned byte)
{
    buffer_integer(out, byte, 1);
}

static void put_addition(struct buffer *code, int64_t addend)
{
    if (addend > 0) {
        put_byte(code, DW_OP_plus_uconst);
        buffer_uleb(code, addend);
    } else if (addend < 0) {
        put_byte(code, DW_OP_consts);
        buffer_sleb(code, addend);
        put_byte(code, DW_OP_plus);
    }
}

static void put_sum(struct buffer *code, const struct rule *rule)
{
    if (rule->base == BASE_CFA) { /* which an unwinder has already pushed */
        put_addition(code, rule->offset);
        return;
    }
    put_byte(code, rule->base < SHORT_BASES ? DW_OP_breg0 + rule->base : DW_OP_bregx);
    if (rule->base >= SHORT_BASES)
        buffer_uleb(code, rule->base);
    buffer_sleb(code, rule->offset);
}

/* An expression for the rule's value, or for the address of that value. */
static void put_expression(struct buffer *out, const struct rule *rule, bool is_address)
{
    AUTO(buffer_deinit) struct buffer code = {0};
    if (rule->kind == RULE_SUM || rule->kind == RULE_LOAD)
        put_sum(&code, rule);
    else
        buffer_bytes(&code, rule->expression, rule->expression_size);
    if (!is_address && (rule->kind == RULE_LOAD || rule->kind == RULE_LOAD_EXPRESSION))
        put_byte(&code, DW_OP_deref);
    if (rule->kind == RULE_LOAD)
        put_addition(&code, rule->addend);
    buffer_uleb(out, code.size);
    buffer_bytes(out, code.bytes, code.size);
}

static void put_operation(struct buffer *out, unsigned operation, unsigned register_number)
{
    put_byte(out, operation);
    buffer_uleb(out, register_number);
}

static void put_cfa_offset(struct buffer *out, int64_t offset)
{
    if (offset < 0)
        buffer_sleb(out, offset / CFI_DATA_ALIGNMENT);
    else
        buffer_uleb(out, offset);
}

static void put_slot(struct buffer *out, const struct rule *rule)
{
    int64_t factored = rule->offset / CFI_DATA_ALIGNMENT;
    if (rule->kind == RULE_LOAD && factored >= 0 && rule->column < SHORT_COLUMNS) {
        put_byte(out, DW_CFA_offset | rule->column);
        buffer_uleb(out, factored);
    } else {
        put_operation(out,
                      rule->kind == RULE_LOAD ? DW_CFA_offset_extended_sf : DW_CFA_val_offset_sf,
                      rule->column);
        buffer_sleb(out, factored);
    }
}

void cfi_change_encode(const struct cfi_change *change, struct buffer *out)
{
    const struct rule *rule = &change->rule;
    switch (change->operation) {
    case DW_CFA_def_cfa:
        put_operation(out, rule->offset < 0 ? DW_CFA_def_cfa_sf : DW_CFA_def_cfa, rule->base);
        put_cfa_offset(out, rule->offset);
        break;
    case DW_CFA_def_cfa_offset:
        put_byte(out, rule->offset < 0 ? DW_CFA_def_cfa_offset_sf : DW_CFA_def_cfa_offset);
        put_cfa_offset(out, rule->offset);
        break;
    case DW_CFA_def_cfa_register:
        put_operation(out, change->operation, rule->base);
        break;
    case DW_CFA_def_cfa_expression:
        put_byte(out, change->operation);
        put_expression(out, rule, false);
        break;
    case DW_CFA_offset:
    case DW_CFA_val_offset:
        put_slot(out, rule);
        break;
    case DW_CFA_restore:
        if (rule->column < SHORT_COLUMNS)
            put_byte(out, DW_CFA_restore | rule->column);
        else
            put_operation(out, DW_CFA_restore_extended, rule->column);
        break;
    case DW_CFA_same_value:
    case DW_CFA_undefined:
        put_operation(out, change->operation, rule->column);
        break;
    case DW_CFA_register:
        put_operation(out, change->operation, rule->column);
        buffer_uleb(out, rule->base);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        put_operation(out, change->operation, rule->column);
        put_expression(out, rule, change->operation == DW_CFA_expression);
        break;
    case DW_CFA_GNU_args_size:
        put_byte(out, change->operation);
        buffer_uleb(out, rule->offset);
        break;
    default:
        put_byte(out, change->operation);
    }
}
