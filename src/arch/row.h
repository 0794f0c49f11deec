/* A row: a range of addresses, and the rules that recover the caller's registers there.
 * Every kind of unwind information is a source of rows. Registers go by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    REGISTER_LIMIT = 255, /* register numbers are below this */
    BASE_CFA = 255,       /* as a rule's base: the canonical frame address, not a register */
    ROW_MAX_RULES = 64,
};

enum rule_kind {
    RULE_SAME,           /* value = the register's value in this frame */
    RULE_UNDEFINED,      /* there is no value; as the return address, this is a root */
    RULE_SUM,            /* value = base + offset */
    RULE_LOAD,           /* value = [base + offset] + addend */
    RULE_EXPRESSION,     /* value = E, a DWARF expression */
    RULE_LOAD_EXPRESSION /* value = [E] */
};

/* An expression that RULE_SUM or RULE_LOAD can say is always given as one of those. */
struct rule {
    uint8_t kind;   /* enum rule_kind */
    uint8_t column; /* the register that it recovers; unused for the CFA */
    uint8_t base;   /* a register of this frame, or BASE_CFA */
    int8_t vectors; /* scalable ones, whose size adds to the offset; 0 in any table */
    union {
        int32_t addend;
        uint32_t expression_size;
    };
    union {
        int64_t offset;
        const uint8_t *expression; /* belongs to the source of the row */
    };
};

struct row {
    uint64_t start, end;   /* link-time addresses; the end is exclusive */
    struct rule cfa;       /* the canonical frame address, from which the caller's sp follows */
    uint8_t return_column; /* the register whose rule gives the return address */
    bool is_signal_frame;  /* the caller was interrupted: its address is no return address */
    bool is_return_signed; /* the return address carries an authentication code */
    uint8_t rule_count;
    struct rule rules[ROW_MAX_RULES]; /* by column; RULE_SAME is left out */
};

static inline struct rule rule_sum(uint8_t base, int64_t offset)
{
    return (struct rule){.kind = RULE_SUM, .base = base, .offset = offset};
}

static inline struct rule rule_load(uint8_t base, int64_t offset, int32_t addend)
{
    return (struct rule){.kind = RULE_LOAD, .base = base, .offset = offset, .addend = addend};
}

static inline bool rule_is_expression(const struct rule *rule)
{
    return rule->kind == RULE_EXPRESSION || rule->kind == RULE_LOAD_EXPRESSION;
}

/* Whether they give the same value by the same means. Their columns may differ. */
bool rule_equal(const struct rule *a, const struct rule *b);

struct rule row_rule(const struct row *row, uint8_t column);

/* In a table, such a row marks a root. */
static inline bool row_lacks_return_address(const struct row *row)
{
    return row_rule(row, row->return_column).kind == RULE_UNDEFINED;
}

/* An exception is passed in registers 0 and 1, and compilers save those only in a function that can
 * jump to a handler. Before it jumps, it puts the handler's registers in place of its caller's. */
static inline bool row_may_enter_handler(const struct row *row)
{
    return !row->is_signal_frame && row->rule_count > 1 && row->rules[1].column == 1 &&
           row->rules[1].kind == RULE_LOAD;
}

/* Fails only if the row is full. */
bool row_set_rule(struct row *row, uint8_t column, struct rule rule);

/* Compares everything but the addresses. */
bool row_same_rules(const struct row *a, const struct row *b);

/* Like assignment, but skips the unused rules. */
void row_copy(struct row *to, const struct row *from);
