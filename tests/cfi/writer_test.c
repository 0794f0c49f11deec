/* Random rows go through the plan and the writer, and must come back from two readers. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "binary/elf/elf_headers.h"
#include "binary/elf/frame_tables.h"
#include "cfi/program.h"
#include "cfi/writer.h"
#include "support/unit.h"

enum { FUNCTIONS = 150, ROWS = 24, COLUMNS = 17, TABLE_ADDRESS = 0x1000, CODE_ADDRESS = 0x100000 };
enum { SOME_CFA = 0x7000000 };

static struct row rows[FUNCTIONS][ROWS];

static int64_t random_offset(uint64_t *seed)
{
    int64_t offset = random_magnitude(seed) >> 40;
    offset *= random_below(seed, 4) ? 8 : 1;
    return random_below(seed, 2) ? offset : -offset;
}

static struct rule random_rule(uint64_t *seed, bool is_cfa)
{
    uint8_t base = is_cfa || random_below(seed, 2) ? random_below(seed, 16) : BASE_CFA;
    switch (random_below(seed, is_cfa ? 4 : 7)) {
    case 0:
        return rule_load(base, random_offset(seed), random_offset(seed));
    case 1:
        return rule_load(base, random_offset(seed), 0);
    case 2:
        return rule_sum(base, random_offset(seed));
    case 3:
        return rule_sum(base, 0);
    case 4:
        return (struct rule){.kind = RULE_UNDEFINED};
    default:
        return (struct rule){.kind = RULE_SAME};
    }
}

/* Mostly small steps, and sometimes back to an earlier row, as after an epilogue. */
static void make_rows(uint64_t *seed, const struct arch *arch, struct row *made, uint64_t *address)
{
    for (size_t i = 0; i < ROWS; i++) {
        made[i] =
            !i ? *arch->entry_row : made[random_below(seed, 4) ? i - 1 : random_below(seed, i)];
        for (size_t changes = random_below(seed, 3); changes; changes--) {
            if (random_below(seed, 3))
                row_set_rule(&made[i], random_below(seed, COLUMNS), random_rule(seed, false));
            else
                made[i].cfa = random_rule(seed, true);
        }
        made[i].start = *address;
        made[i].end = *address += 1 + (random_magnitude(seed) >> 46);
    }
}

/* A file without sections, whose one segment holds the tables. */
static struct elf_file *wrap(struct cfi_writer *writer)
{
    assert_success(cfi_writer_finish(writer));
    AUTO(buffer_deinit) struct buffer image = {0};
    memset(buffer_extend(&image, writer->link_address), 0, writer->link_address);
    buffer_bytes(&image, writer->frames.bytes, writer->frames.size);
    buffer_bytes(&image, writer->header.bytes, writer->header.size);
    AUTO(elf_headers_deinit)
    struct elf_headers headers = {
        .file = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 ET_DYN,
                 EM_X86_64,
                 EV_CURRENT}};
    uint64_t at = writer->header_link_address, size = writer->header.size;
    vector_push(&headers.segments, (Elf64_Phdr){PT_LOAD, PF_R, 0, 0, 0, image.size, image.size});
    vector_push(&headers.segments, (Elf64_Phdr){PT_GNU_EH_FRAME, PF_R, at, at, at, size, size});
    elf_headers_store_segments(&headers, image.bytes + sizeof headers.file, sizeof headers.file);
    elf_headers_encode(&headers, ELF_T_EHDR, &headers.file, sizeof headers.file, image.bytes);
    struct elf_file *file;
    assert_success(elf_file_from_memory(image.bytes, image.size, "tables", &file));
    return file;
}

static struct elf_file *write_random_functions(uint64_t seed)
{
    const struct arch *arch = arch_for_machine(EM_X86_64);
    uint64_t address = CODE_ADDRESS;
    for (size_t i = 0; i < FUNCTIONS; i++)
        make_rows(&seed, arch, rows[i], &address);
    AUTO(cfi_writer_deinit) struct cfi_writer writer;
    cfi_writer_init(&writer, arch, TABLE_ADDRESS);
    for (size_t i = FUNCTIONS; i--;) { /* backwards: the header must sort them */
        AUTO(cfi_plan_deinit) struct cfi_plan plan;
        cfi_plan_init(&plan, arch->entry_row);
        for (size_t j = 0; j < ROWS; j++)
            cfi_plan_add(&plan, &rows[i][j]);
        cfi_writer_add(&writer, rows[i][0].start, rows[i][ROWS - 1].end, &plan);
    }
    return wrap(&writer);
}

/* A made-up machine, in which every register and word of memory differs from the others. */
static uint64_t word_at(uint64_t address)
{
    return random_next(&address);
}

static uint64_t value_of_rule(const struct rule *rule)
{
    uint64_t sum = (rule->base == BASE_CFA ? SOME_CFA : word_at(rule->base)) + rule->offset;
    return rule->kind == RULE_LOAD ? word_at(sum) + rule->addend : sum;
}

static uint64_t value_of_operations(const Dwarf_Op *operations, size_t count, bool is_value)
{
    uint64_t top = 0, below = 0;
    for (const Dwarf_Op *operation = operations; operation < operations + count; operation++) {
        switch (operation->atom) {
        case DW_OP_call_frame_cfa:
            top = SOME_CFA;
            break;
        case DW_OP_breg0 ... DW_OP_breg31:
            top = word_at(operation->atom - DW_OP_breg0) + operation->number;
            break;
        case DW_OP_bregx:
            top = word_at(operation->number) + operation->number2;
            break;
        case DW_OP_regx:
            return word_at(operation->number);
        case DW_OP_consts:
            below = top;
            top = operation->number;
            break;
        case DW_OP_plus:
            top += below;
            break;
        case DW_OP_plus_uconst:
            top += operation->number;
            break;
        case DW_OP_deref:
            top = word_at(top);
            break;
        default:
            assert_int_equal(operation->atom, DW_OP_stack_value);
            is_value = true;
        }
    }
    return is_value ? top : word_at(top);
}

static void assert_libdw_reads(Dwarf_CFI *cfi, uint64_t address, const struct row *row)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations, room[3];
    size_t count;
    assert_int_equal(dwarf_cfi_addrframe(cfi, address, &frame), 0);
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    assert_int_equal(value_of_operations(operations, count, true), value_of_rule(&row->cfa));
    for (unsigned column = 0; column < COLUMNS; column++) {
        struct rule rule = row_rule(row, column);
        assert_int_equal(dwarf_frame_register(frame, column, room, &operations, &count), 0);
        if (rule.kind == RULE_SUM || rule.kind == RULE_LOAD)
            assert_int_equal(value_of_operations(operations, count, false), value_of_rule(&rule));
        else if (column != arch_for_machine(EM_X86_64)->sp) /* libdw has a default for that */
            assert_int_equal(count, 0);
    }
}

TEST(libdw_reads_back_random_rows)
{
    AUTO_ELF_FILE struct elf_file *file = write_random_functions(1);
    Elf *elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    assert_non_null(cfi);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        for (const struct row *row = rows[i]; row < rows[i] + ROWS; row++) {
            assert_libdw_reads(cfi, row->start, row);
            assert_libdw_reads(cfi, row->end - 1, row);
        }
    }
    dwarf_cfi_end(cfi);
    elf_end(elf);
}

static void assert_reads(const struct cfi_table *table, const struct row *row)
{
    struct row found;
    assert_int_equal(cfi_table_find_row(table, row->start, &found), CFI_OK);
    assert_true(rule_equal(&found.cfa, &row->cfa) || found.cfa.kind == RULE_EXPRESSION);
    assert_int_equal(found.rule_count, row->rule_count);
    for (unsigned i = 0; i < row->rule_count; i++) {
        /* Our reader leaves the rarer forms as expressions; libdw's test evaluates those. */
        const struct rule *rule = &row->rules[i];
        bool is_rare =
            rule->addend < 0 || (rule->base == BASE_CFA && (rule->offset % 8 || rule->addend));
        assert_int_equal(found.rules[i].column, rule->column);
        assert_true(is_rare || rule_equal(&found.rules[i], rule));
    }
}

TEST(our_reader_reads_back_random_rows_also_from_a_copy)
{
    AUTO_ELF_FILE struct elf_file *file = write_random_functions(2);
    AUTO(cfi_table_deinit) struct cfi_table table, copied;
    frame_table_load_eh(file, &table);
    assert_int_equal(table.count, FUNCTIONS);
    AUTO(cfi_writer_deinit) struct cfi_writer writer;
    cfi_writer_init(&writer, file->arch, 2 * TABLE_ADDRESS);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        struct fde fde;
        assert_int_equal(cfi_table_fde(&table, i, &fde), CFI_OK);
        cfi_writer_copy(&writer, &fde);
    }
    AUTO_ELF_FILE struct elf_file *copy = wrap(&writer);
    frame_table_load_eh(copy, &copied);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        for (size_t j = 0; j < ROWS; j++) {
            assert_reads(&table, &rows[i][j]);
            assert_reads(&copied, &rows[i][j]);
        }
    }
}

TEST(a_replaced_fde_keeps_what_exceptions_need)
{
    const struct arch *arch = arch_for_machine(EM_X86_64);
    struct fde old = {.start = CODE_ADDRESS,
                      .end = CODE_ADDRESS + 9,
                      .lsda = 0x500,
                      .cie = {.return_column = arch->pc,
                              .personality = 0x600,
                              .personality_encoding = DW_EH_PE_indirect}},
               fde;
    AUTO(cfi_writer_deinit) struct cfi_writer writer;
    AUTO(cfi_plan_deinit) struct cfi_plan plan;
    cfi_writer_init(&writer, arch, TABLE_ADDRESS);
    cfi_plan_init(&plan, arch->entry_row);
    cfi_plan_set_args_size(&plan, CODE_ADDRESS, 32);
    cfi_writer_replace(&writer, &old, &plan);
    AUTO_ELF_FILE struct elf_file *file = wrap(&writer);
    AUTO(cfi_table_deinit) struct cfi_table table;
    frame_table_load_eh(file, &table);
    assert_int_equal(cfi_table_find_fde(&table, CODE_ADDRESS, &fde), CFI_OK);
    assert_int_equal(fde.lsda, old.lsda);
    assert_int_equal(fde.cie.personality, old.cie.personality);
    assert_true(fde.cie.personality_encoding & DW_EH_PE_indirect);
    struct cfi_program program;
    cfi_program_init(&program, &fde);
    assert_int_equal(cfi_program_next(&program), CFI_OK);
    assert_int_equal(program.args_size, 32);
}

static void assert_refused(uint64_t table_address, uint64_t end)
{
    const struct arch *arch = arch_for_machine(EM_X86_64);
    AUTO(cfi_writer_deinit) struct cfi_writer writer;
    AUTO(cfi_plan_deinit) struct cfi_plan plan;
    cfi_writer_init(&writer, arch, table_address);
    cfi_plan_init(&plan, arch->entry_row);
    cfi_writer_add(&writer, CODE_ADDRESS, end, &plan);
    struct error *error = cfi_writer_finish(&writer);
    assert_non_null(error);
    error_free(error);
}

TEST(code_out_of_reach_is_refused)
{
    assert_refused(UINT64_C(1) << 32, CODE_ADDRESS + 1);
    assert_refused(TABLE_ADDRESS, UINT64_MAX); /* its size would pass for a small negative one */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libdw_reads_back_random_rows),
        cmocka_unit_test(our_reader_reads_back_random_rows_also_from_a_copy),
        cmocka_unit_test(a_replaced_fde_keeps_what_exceptions_need),
        cmocka_unit_test(code_out_of_reach_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
