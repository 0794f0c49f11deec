#include "cfi/effort.h"

#include "cfi/program.h"

static uint64_t of_rule(const struct rule *rule)
{
    bool is_expression = rule->kind == RULE_EXPRESSION || rule->kind == RULE_LOAD_EXPRESSION;
    return 1 + (is_expression ? (uint64_t)rule->expression_size : 0);
}

static uint64_t of_row(const struct row *row)
{
    uint64_t effort = of_rule(&row->cfa);
    for (unsigned i = 0; i < row->rule_count; i++)
        effort += of_rule(&row->rules[i]);
    return effort;
}

/* Stops counting past the limit. */
static uint64_t of_fde(const struct fde *fde, uint64_t limit)
{
    uint64_t effort = cursor_left(&fde->cie.instructions) + cursor_left(&fde->instructions);
    struct cfi_program program;
    cfi_program_init(&program, fde);
    while (effort <= limit && cfi_program_next(&program) == CFI_OK)
        effort += of_row(&program.row);
    return effort;
}

static size_t count_pieces(const struct fde *fde, const struct cfi_table *const *earlier,
                           size_t earlier_count)
{
    size_t pieces = 1;
    for (size_t i = 0; i < earlier_count && !fde_is_void(fde); i++) {
        size_t first = cfi_table_after(earlier[i], fde->start);
        size_t end = cfi_table_after(earlier[i], fde->end - 1);
        pieces += MAX(end, first) - first;
    }
    return pieces;
}

bool effort_suits_cfi(const struct cfi_table *table, const struct cfi_table *const *earlier,
                      size_t earlier_count, uint64_t stored_size)
{
    uint64_t left = EFFORT_FREE + EFFORT_PER_CFI_BYTE * stored_size;
    for (size_t position = 0; position < table->count; position++) {
        struct fde fde;
        if (cfi_table_fde(table, position, &fde) != CFI_OK)
            continue;
        size_t pieces = count_pieces(&fde, earlier, earlier_count);
        uint64_t effort = of_fde(&fde, left / pieces);
        if (effort > left / pieces)
            return false;
        left -= effort * pieces;
    }
    return true;
}

bool effort_suits_packed(const struct packed_table *table)
{
    enum { SPAN_EFFORT = 8 }; /* finding one takes as long as reading that many rules */
    uint64_t effort = 0, limit = EFFORT_FREE + (uint64_t)EFFORT_PER_PACKED_BYTE * table->size;
    struct packed_span span;
    for (uint64_t at = table->start; effort <= limit && packed_table_span(table, at, &span);
         at = span.end) {
        struct row row;
        bool is_row = packed_table_row(table, &span, &row, &(enum row_origin){0});
        effort += SPAN_EFFORT + (is_row ? of_row(&row) : 0);
        if (span.state && !is_row)
            break; /* and so does a listing */
    }
    return effort <= limit;
}
