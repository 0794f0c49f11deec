#include "arch/row.h"

#include <stddef.h>
#include <string.h>

bool rule_equal(const struct rule *a, const struct rule *b)
{
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case RULE_SUM:
    case RULE_LOAD:
        return a->base == b->base && a->offset == b->offset && a->addend == b->addend &&
               a->vectors == b->vectors;
    case RULE_EXPRESSION:
    case RULE_LOAD_EXPRESSION:
        return a->expression_size == b->expression_size &&
               memcmp(a->expression, b->expression, a->expression_size) == 0;
    default:
        return true;
    }
}

/* Where the column's rule is, or would go. */
static unsigned position(const struct row *row, uint8_t column)
{
    unsigned at = 0;
    while (at < row->rule_count && row->rules[at].column < column)
        at++;
    return at;
}

struct rule row_rule(const struct row *row, uint8_t column)
{
    unsigned at = position(row, column);
    if (at < row->rule_count && row->rules[at].column == column)
        return row->rules[at];
    return (struct rule){.kind = RULE_SAME, .column = column};
}

bool row_set_rule(struct row *row, uint8_t column, struct rule rule)
{
    unsigned at = position(row, column);
    unsigned removed = at < row->rule_count && row->rules[at].column == column;
    unsigned added = rule.kind != RULE_SAME;
    if (row->rule_count + added - removed > ROW_MAX_RULES)
        return false;
    if (added != removed)
        memmove(&row->rules[at + added], &row->rules[at + removed],
                (row->rule_count - at - removed) * sizeof rule);
    row->rule_count += added - removed;
    rule.column = column;
    if (added)
        row->rules[at] = rule;
    return true;
}

bool row_same_rules(const struct row *a, const struct row *b)
{
    if (a->rule_count != b->rule_count || a->return_column != b->return_column ||
        a->is_signal_frame != b->is_signal_frame || a->is_return_signed != b->is_return_signed)
        return false;
    for (unsigned i = 0; i < a->rule_count; i++)
        if (a->rules[i].column != b->rules[i].column || !rule_equal(&a->rules[i], &b->rules[i]))
            return false;
    return rule_equal(&a->cfa, &b->cfa);
}

void row_copy(struct row *to, const struct row *from)
{
    memcpy(to, from, offsetof(struct row, rules) + from->rule_count * sizeof *from->rules);
}
