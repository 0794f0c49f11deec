/* Our rows against libdw's, at every address of large system libraries. */
#include "support/unit.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <link.h>

#include "binary/elf/frame_tables.h"
#include "cfi/program.h"
#include "unwind/operation.h"

enum { COMPARED_REGISTERS = 33 };

/* Both sides are turned into a list of operations that leaves the value on the stack. */
struct formula {
    size_t count;
    struct {
        uint64_t code, first, second;
    } terms[64];
};

static void add(struct formula *formula, uint64_t code, uint64_t first, uint64_t second)
{
    assert_true(formula->count < COUNT_OF(formula->terms));
    if (code == DW_OP_plus_uconst && first == 0)
        return;
    formula->terms[formula->count++] = (__typeof__(*formula->terms)){code, first, second};
}

static void add_our_expression(struct formula *formula, const struct rule *rule)
{
    struct cursor code = cursor_over(rule->expression, rule->expression_size, false);
    while (cursor_left(&code)) {
        struct operation operation = operation_read(&code);
        if (operation.code == DW_OP_bregx)
            add(formula, DW_OP_bregx, operation.register_number, operation.operand);
        else
            add(formula, operation.code, operation.operand, 0);
    }
}

static struct formula our_formula(const struct rule *rule)
{
    struct formula formula = {0};
    if (rule->kind == RULE_EXPRESSION || rule->kind == RULE_LOAD_EXPRESSION) {
        add_our_expression(&formula, rule);
    } else if (rule->kind == RULE_SUM || rule->kind == RULE_LOAD) {
        if (rule->base == BASE_CFA)
            add(&formula, DW_OP_plus_uconst, rule->offset, 0);
        else
            add(&formula, DW_OP_bregx, rule->base, rule->offset);
    }
    if (rule->kind == RULE_LOAD || rule->kind == RULE_LOAD_EXPRESSION)
        add(&formula, DW_OP_deref, 0, 0);
    if (rule->kind == RULE_LOAD)
        add(&formula, DW_OP_plus_uconst, rule->addend, 0);
    return formula;
}

/* libdw gives a register's location, unless it ends with DW_OP_stack_value or is a register. */
static struct formula their_formula(const Dwarf_Op *operations, size_t count, bool is_location)
{
    struct formula formula = {0};
    for (const Dwarf_Op *op = operations; op < operations + count; op++) {
        if (op->atom == DW_OP_stack_value || op->atom == DW_OP_regx)
            is_location = false;
        if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            add(&formula, DW_OP_bregx, op->atom - DW_OP_breg0, op->number);
        else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
            add(&formula, DW_OP_bregx, op->number, op->atom == DW_OP_bregx ? op->number2 : 0);
        else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
            add(&formula, DW_OP_consts, op->atom - DW_OP_lit0, 0);
        else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
            add(&formula, DW_OP_consts, op->number, 0);
        else if (op->atom != DW_OP_call_frame_cfa && op->atom != DW_OP_stack_value)
            add(&formula, op->atom, op->number, 0);
    }
    if (is_location && count)
        add(&formula, DW_OP_deref, 0, 0);
    return formula;
}

static void assert_same(const struct rule *rule, struct formula theirs, uint64_t address)
{
    struct formula ours = our_formula(rule);
    if (ours.count != theirs.count ||
        memcmp(ours.terms, theirs.terms, ours.count * sizeof *ours.terms) != 0)
        fail_msg("the rules for column %d differ at 0x%" PRIx64, rule->column, address);
}

static void assert_same_row(const struct row *row, Dwarf_Frame *frame, const struct arch *arch)
{
    bool is_signal_frame;
    assert_int_equal(dwarf_frame_info(frame, NULL, NULL, &is_signal_frame), row->return_column);
    assert_int_equal(is_signal_frame, row->is_signal_frame);
    Dwarf_Op room[3], *operations;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    assert_same(&row->cfa, their_formula(operations, count, false), row->start);
    for (int column = 0; column < COMPARED_REGISTERS; column++) {
        struct rule rule = row_rule(row, column);
        assert_int_equal(dwarf_frame_register(frame, column, room, &operations, &count), 0);
        /* Where the file is silent, libdw fills in the ABI's rule. */
        if (column == arch->sp && rule.kind == RULE_SAME && count)
            rule = rule_sum(BASE_CFA, -arch->cfa_above_sp);
        /* It calls a link register that is still in place undefined. */
        if (column == row->return_column && rule.kind != RULE_SAME)
            assert_int_equal(rule.kind == RULE_UNDEFINED, count == 0 && operations);
        assert_same(&rule, their_formula(operations, count, true), row->start);
    }
}

/* libdw decodes a function anew for each question, so it is asked once for each stretch in which
 * neither side changes its row. Returns the end of that stretch. */
static uint64_t compare_at(const struct cfi_table *table, Dwarf_CFI *cfi, uint64_t address,
                           size_t *row_count)
{
    struct row row;
    AUTO_FREE Dwarf_Frame *frame = NULL;
    enum cfi_status status = cfi_table_find_row(table, address, &row);
    if (dwarf_cfi_addrframe(cfi, address, &frame) != 0) {
        frame = NULL;
        if (status != CFI_NONE)
            fail_msg("libdw has no row at 0x%" PRIx64 ": %s", address, dwarf_errmsg(-1));
        return address + 1;
    }
    assert_int_equal(status, CFI_OK);
    assert_same_row(&row, frame, table->section.arch);
    Dwarf_Addr end;
    dwarf_frame_info(frame, NULL, &end, NULL);
    ++*row_count;
    return MIN(end, row.end);
}

static void compare_file(const char *path)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    assert_success(elf_file_open(path, &file));
    AUTO(cfi_table_deinit) struct cfi_table table;
    frame_table_load_eh(file, &table);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
    size_t row_count = 0;
    VECTOR_EACH(segment, &file->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            for (uint64_t at = segment->p_vaddr; at < segment->p_vaddr + segment->p_memsz;)
                at = compare_at(&table, cfi, at, &row_count);
    assert_true(row_count > 10000);
    dwarf_cfi_end(cfi);
}

static void compare_library(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY);
    struct link_map *map = NULL;
    assert_true(library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0);
    compare_file(map ? map->l_name : name);
}

TEST(aarch64_libraries_have_libdws_rows)
{
    compare_file("/usr/aarch64-linux-gnu/lib/libc.so.6");
    compare_file("/usr/aarch64-linux-gnu/lib/libstdc++.so.6");
}

TEST(s390x_libraries_have_libdws_rows)
{
    compare_file("/usr/s390x-linux-gnu/lib/libc.so.6");
    compare_file("/usr/s390x-linux-gnu/lib/libstdc++.so.6");
}

TEST(libc_has_libdws_rows)
{
    compare_library("libc.so.6");
}

TEST(libstdcxx_has_libdws_rows)
{
    compare_library("libstdc++.so.6");
}

TEST(libcrypto_has_libdws_rows)
{
    compare_library("libcrypto.so.3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aarch64_libraries_have_libdws_rows),
        cmocka_unit_test(s390x_libraries_have_libdws_rows),
        cmocka_unit_test(libc_has_libdws_rows),
        cmocka_unit_test(libstdcxx_has_libdws_rows),
        cmocka_unit_test(libcrypto_has_libdws_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
