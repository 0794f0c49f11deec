#include "cfi/directive.h"

#include <dwarf.h>
#include <inttypes.h>

#include "cfi/row_text.h"

enum operand { COLUMN = 1, BASE = 2, OFFSET = 4 };

static const struct spelling {
    const char *name;
    uint8_t operation;
    uint8_t operands; /* enum operand, written in that order */
} spellings[] = {
    {"def_cfa", DW_CFA_def_cfa, BASE | OFFSET},
    {"def_cfa_register", DW_CFA_def_cfa_register, BASE},
    {"def_cfa_offset", DW_CFA_def_cfa_offset, OFFSET},
    {"offset", DW_CFA_offset, COLUMN | OFFSET},
    {"val_offset", DW_CFA_val_offset, COLUMN | OFFSET},
    {"register", DW_CFA_register, COLUMN | BASE},
    {"restore", DW_CFA_restore, COLUMN},
    {"same_value", DW_CFA_same_value, COLUMN},
    {"undefined", DW_CFA_undefined, COLUMN},
    {"remember_state", DW_CFA_remember_state},
    {"restore_state", DW_CFA_restore_state},
    {"negate_ra_state", DW_CFA_AARCH64_negate_ra_state},
};

static void print_register(FILE *stream, const struct arch *arch, unsigned number)
{
    const char *name = arch_register_name(arch, number);
    if (name && !(arch->misnumbered >> MIN(number, 63) & 1))
        fprintf(stream, " %s%s", arch->register_prefix, name);
    else
        fprintf(stream, " %u", number);
}

static void print_spelled(FILE *stream, const struct arch *arch, const struct spelling *spelling,
                          const struct rule *rule)
{
    fprintf(stream, ".cfi_%s", spelling->name);
    for (unsigned operand = COLUMN; operand <= OFFSET; operand *= 2) {
        if (!(spelling->operands & operand))
            continue;
        if (spelling->operands & (operand - 1))
            fputc(',', stream);
        if (operand == OFFSET)
            fprintf(stream, " %" PRId64, rule->offset);
        else
            print_register(stream, arch, operand == COLUMN ? rule->column : rule->base);
    }
}

static void print_escape(FILE *stream, const struct arch *arch, const struct cfi_change *change)
{
    AUTO(buffer_deinit) struct buffer code = {0};
    cfi_change_encode(change, &code);
    fputs(".cfi_escape", stream);
    for (size_t i = 0; i < code.size; i++)
        fprintf(stream, "%s 0x%02x", i ? "," : "", code.bytes[i]);
    fputs(" /* ", stream);
    bool is_cfa = change->operation == DW_CFA_def_cfa_expression;
    register_print(stream, arch, is_cfa ? BASE_CFA : change->rule.column);
    fputs(" = ", stream);
    rule_print(stream, arch, &change->rule);
    fputs(" */", stream);
}

void cfi_directive_print(FILE *stream, const struct arch *arch, const struct cfi_change *change)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (spellings[i].operation == change->operation) {
            print_spelled(stream, arch, &spellings[i], &change->rule);
            return;
        }
    }
    print_escape(stream, arch, change);
}
