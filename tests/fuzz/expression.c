/* The input is a byte for the machine, and a DWARF expression. It must have the same value by
 * itself as in each kind of rule that an FDE makes of it, however that rule is simplified. */
#include "unwind/expression.h"

#include <dwarf.h>

#include "cfi/program.h"
#include "fuzz/rows.h"

enum { COLUMN = 3 };

static void require_same_in_fde(const struct arch *arch, uint8_t operation, struct rule rule)
{
    AUTO(buffer_deinit) struct buffer code = {0};
    const uint8_t opening[] = {DW_CFA_def_cfa, arch->fp, 16, operation, COLUMN};
    bool is_cfa = operation == DW_CFA_def_cfa_expression;
    buffer_bytes(&code, opening, sizeof opening - is_cfa);
    buffer_uleb(&code, rule.expression_size);
    buffer_bytes(&code, rule.expression, rule.expression_size);
    struct cfi_section section = {.arch = arch};
    struct fde fde = {.section = &section,
                      .cie.instructions = cursor_over(NULL, 0, arch->big_endian),
                      .end = 1,
                      .instructions = cursor_over(code.bytes, code.size, arch->big_endian)};
    struct row read, literal = {.cfa = is_cfa ? rule : rule_sum(arch->fp, 16)};
    if (!is_cfa)
        row_set_rule(&literal, COLUMN, rule);
    REQUIRE(cfi_fde_row(&fde, 0, &read) == CFI_OK);
    REQUIRE(have_same_effect(arch, &read, &literal));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size)
        return 0;
    const struct arch *arch = arch_by_byte(*bytes);
    struct rule rule = {RULE_EXPRESSION, .expression = bytes + 1, .expression_size = size - 1};
    rule_print(nowhere(), arch, &rule);

    struct any_thread thread;
    any_thread_init(&thread, arch);
    thread.registers.known = 0x5555ffff;
    uint64_t value;
    enum walk_end end = expression_evaluate(&thread.step, &rule, NULL, &value);
    REQUIRE(end == WALK_ONWARD || end == WALK_BAD_RULE || end == WALK_NO_REGISTER ||
            end == WALK_UNREADABLE);

    require_same_in_fde(arch, DW_CFA_def_cfa_expression, rule);
    require_same_in_fde(arch, DW_CFA_val_expression, rule);
    rule.kind = RULE_LOAD_EXPRESSION;
    require_same_in_fde(arch, DW_CFA_expression, rule);
    return 0;
}
