#include "cfi/row_text.h"

#include <inttypes.h>

#include "unwind/operation.h"

void register_print(FILE *stream, const struct arch *arch, unsigned number)
{
    const char *name = number == BASE_CFA ? "cfa" : arch_register_name(arch, number);
    if (name)
        fputs(name, stream);
    else
        fprintf(stream, "r%u", number);
}

static void print_sum(FILE *stream, const struct arch *arch, unsigned base, int64_t offset)
{
    register_print(stream, arch, base);
    fprintf(stream, "%+" PRId64, offset);
}

/* In postfix order, as it runs: expr(rsp+8,rip+0,15,and,11,ge,3,shl,plus) */
static void print_expression(FILE *stream, const struct arch *arch, const struct rule *rule)
{
    struct cursor code = cursor_over(rule->expression, rule->expression_size, arch->big_endian);
    fputs("expr(", stream);
    while (cursor_left(&code)) {
        struct operation operation = operation_read(&code);
        if (code.failed)
            fputs("invalid", stream);
        else if (operation.code == DW_OP_bregx && operation.register_number >= REGISTER_LIMIT)
            fprintf(stream, "r%" PRIu64 "%+" PRId64, operation.register_number, operation.operand);
        else if (operation.code == DW_OP_bregx)
            print_sum(stream, arch, operation.register_number, operation.operand);
        else if (operation.code == DW_OP_consts)
            fprintf(stream, "%" PRId64, operation.operand);
        else if (operation.has_operand)
            fprintf(stream, "%s:%" PRId64, operation.name, operation.operand);
        else
            fputs(operation.name, stream);
        fputs(cursor_left(&code) ? "," : "", stream);
    }
    fputc(')', stream);
}

void rule_print(FILE *stream, const struct arch *arch, const struct rule *rule)
{
    switch (rule->kind) {
    case RULE_SAME:
        fputs("same", stream);
        break;
    case RULE_SUM:
        print_sum(stream, arch, rule->base, rule->offset);
        break;
    case RULE_LOAD:
        fputc('[', stream);
        print_sum(stream, arch, rule->base, rule->offset);
        fputc(']', stream);
        if (rule->addend)
            fprintf(stream, "%+" PRId32, rule->addend);
        break;
    case RULE_EXPRESSION:
        print_expression(stream, arch, rule);
        break;
    case RULE_LOAD_EXPRESSION:
        fputc('[', stream);
        print_expression(stream, arch, rule);
        fputc(']', stream);
        break;
    default:
        fputs("undefined", stream);
    }
}

/* A register that is simply held in another, or in itself, shows as that register. */
static void print_register_rule(FILE *stream, const struct arch *arch, const struct rule *rule)
{
    fputc('=', stream);
    if (rule->kind == RULE_SAME)
        register_print(stream, arch, rule->column);
    else if (rule->kind == RULE_SUM && rule->base != BASE_CFA && rule->offset == 0)
        register_print(stream, arch, rule->base);
    else
        rule_print(stream, arch, rule);
}

void row_print(FILE *stream, const struct arch *arch, const struct row *row, enum row_origin origin)
{
    fprintf(stream, "0x%" PRIx64 " 0x%" PRIx64 " cfa=", row->start, row->end);
    rule_print(stream, arch, &row->cfa);
    struct rule return_rule = row_rule(row, row->return_column);
    fputs(" ra", stream);
    print_register_rule(stream, arch, &return_rule);
    for (unsigned i = 0; i < row->rule_count; i++) {
        if (row->rules[i].column == row->return_column)
            continue;
        fputc(' ', stream);
        register_print(stream, arch, row->rules[i].column);
        print_register_rule(stream, arch, &row->rules[i]);
    }
    fputs(row->is_signal_frame ? " frame=signal" : "", stream);
    fputs(row->is_return_signed ? " return=signed" : "", stream);
    fputs(origin == ROW_INFERRED ? " origin=inferred" : "", stream);
    fputs(origin == ROW_CORRECTED ? " origin=corrected\n" : "\n", stream);
}
