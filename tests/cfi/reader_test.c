/* Hand-assembled sections, for what the system's libraries never use. The expected rows are worked
 * out from the DWARF standard and the LSB. */
#include "support/unit.h"

#include <dwarf.h>
#include <elf.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "cfi/program.h"
#include "cfi/row_text.h"
#include "cfi/table.h"

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})
#define ON_ENTRY   DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1
#define NEXT       (DW_CFA_advance_loc | 1)

enum { SECTION_ADDRESS = 0x2000, TEXT_BASE = 0x800, DATA_BASE = 0x3000 };

static struct cfi_section section_of(const struct buffer *bytes, enum cfi_format format)
{
    return (struct cfi_section){format,          arch_for_machine(EM_X86_64),
                                bytes->bytes,    bytes->size,
                                SECTION_ADDRESS, TEXT_BASE,
                                DATA_BASE};
}

/* A CIE of 24 bytes, then an FDE whose first address lies 32 bytes in. */
static struct buffer eh_frame(uint8_t encoding, const uint8_t *range, size_t range_size,
                              const uint8_t *operations, size_t size)
{
    struct buffer out = {0};
    buffer_bytes(&out, BYTES(20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, encoding,
                             ON_ENTRY, 0, 0));
    buffer_integer(&out, 4 + range_size + 1 + size, 4);
    buffer_integer(&out, out.size, 4);
    buffer_bytes(&out, range, range_size);
    buffer_uleb(&out, 0);
    buffer_bytes(&out, operations, size);
    return out;
}

/* Takes the bytes. Returns the rows as text, and then any fault. */
static char *rows_on(uint16_t machine, struct buffer bytes, enum cfi_format format)
{
    struct cfi_section section = section_of(&bytes, format);
    section.arch = arch_for_machine(machine);
    char *text;
    size_t size, offset = 0;
    FILE *out = open_memstream(&text, &size);
    struct fde fde;
    enum cfi_status status = cfi_next_fde(&section, &offset, &fde);
    struct cfi_program program;
    if (status == CFI_OK)
        cfi_program_init(&program, &fde);
    while (status == CFI_OK && (status = cfi_program_next(&program)) == CFI_OK)
        row_print(out, section.arch, &program.row, ROW_FROM_TABLE);
    fputs(status == CFI_NONE ? "" : cfi_status_text(status), out);
    fclose(out);
    buffer_deinit(&bytes);
    return text;
}

static char *rows_of(struct buffer bytes, enum cfi_format format)
{
    return rows_on(EM_X86_64, bytes, format);
}

static void assert_rows(const uint8_t *operations, size_t size, const char *expected)
{
    AUTO_FREE char *text =
        rows_of(eh_frame(DW_EH_PE_udata2, BYTES(0x10, 0, 0, 0x10), operations, size), CFI_EH_FRAME);
    assert_string_equal(text, expected);
}

TEST(every_way_to_advance)
{
    assert_rows(BYTES(DW_CFA_advance_loc1, 2, DW_CFA_def_cfa_offset, 16, DW_CFA_advance_loc2, 0, 1,
                      DW_CFA_def_cfa_offset_sf, 0x7d, DW_CFA_advance_loc4, 1, 0, 0, 0,
                      DW_CFA_def_cfa_register, 6, DW_CFA_set_loc, 0, 2, DW_CFA_nop,
                      DW_CFA_GNU_args_size, 16, DW_CFA_def_cfa_sf, 3, 0x7c),
                "0x10 0x12 cfa=rsp+8 ra=[cfa-8]\n"
                "0x12 0x112 cfa=rsp+16 ra=[cfa-8]\n"
                "0x112 0x113 cfa=rsp+24 ra=[cfa-8]\n"
                "0x113 0x200 cfa=rbp+24 ra=[cfa-8]\n"
                "0x200 0x1010 cfa=rbx+32 ra=[cfa-8]\n");
}

TEST(every_rule_for_a_register)
{
    assert_rows(BYTES(DW_CFA_offset_extended, 0, 2, DW_CFA_offset_extended_sf, 1, 0x7f,
                      DW_CFA_GNU_negative_offset_extended, 2, 3, DW_CFA_val_offset, 3, 1,
                      DW_CFA_val_offset_sf, 4, 0x7e, DW_CFA_undefined, 5, DW_CFA_register, 16, 9,
                      DW_CFA_expression, 6, 2, DW_OP_breg6, 0, DW_CFA_val_expression, 8, 2,
                      DW_OP_lit1, DW_OP_plus, NEXT, DW_CFA_restore_extended, 16, DW_CFA_restore | 0,
                      DW_CFA_same_value, 1),
                "0x10 0x11 cfa=rsp+8 ra=r9 rax=[cfa-16] rdx=[cfa+8] rcx=[cfa+24] rbx=cfa-8 "
                "rsi=cfa+16 rdi=undefined rbp=[rbp+0] r8=expr(1,plus)\n"
                "0x11 0x1010 cfa=rsp+8 ra=[cfa-8] rcx=[cfa+24] rbx=cfa-8 rsi=cfa+16 rdi=undefined "
                "rbp=[rbp+0] r8=expr(1,plus)\n");
}

TEST(states_nest_and_include_the_cfa)
{
    assert_rows(BYTES(DW_CFA_remember_state, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | 3, 2,
                      DW_CFA_remember_state, DW_CFA_def_cfa_expression, 6, DW_OP_breg7, 0xc0, 0,
                      DW_OP_deref, DW_OP_plus_uconst, 8, NEXT, DW_CFA_restore_state, NEXT,
                      DW_CFA_restore_state, NEXT, DW_CFA_restore_state),
                "0x10 0x11 cfa=[rsp+64]+8 ra=[cfa-8] rbx=[cfa-16]\n"
                "0x11 0x12 cfa=rsp+16 ra=[cfa-8] rbx=[cfa-16]\n"
                "0x12 0x13 cfa=rsp+8 ra=[cfa-8]\n"
                "restores a state that it never remembered");
}

TEST(a_register_after_an_expression_brings_the_offset_back)
{
    assert_rows(BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg7, 0, DW_OP_deref, NEXT,
                      DW_CFA_def_cfa_register, 4),
                "0x10 0x11 cfa=[rsp+0] ra=[cfa-8]\n0x11 0x1010 cfa=rsi+8 ra=[cfa-8]\n");
}

TEST(faults_are_named)
{
    assert_rows(BYTES(0x3f), "has an invalid operation");
    assert_rows(BYTES(DW_CFA_AARCH64_negate_ra_state), "has an invalid operation");
    assert_rows(BYTES(DW_CFA_def_cfa, 7), "is truncated");
    assert_rows(BYTES(DW_CFA_undefined, 0x80, 4),
                "has more registers or remembered states than backstay allows");
}

/* For each row, whether its return address is signed. */
static void assert_signing(const uint8_t *operations, size_t size, const char *expected)
{
    AUTO_FREE char *text =
        rows_on(EM_AARCH64, eh_frame(DW_EH_PE_udata2, BYTES(0x10, 0, 0, 1), operations, size),
                CFI_EH_FRAME);
    for (char *rest = text, *line; *(line = strsep(&rest, "\n")); expected++)
        assert_string_equal(strstr(line, "ra="),
                            *expected == 'y' ? "ra=[cfa-8] return=signed" : "ra=[cfa-8]");
    assert_string_equal(expected, "");
}

TEST(every_way_in_which_aarch64_says_that_an_address_is_signed)
{
    enum { SET = 0x2b, NEGATE_WITH_PC = 0x2c, NEGATE = 0x2d, RA_SIGN_STATE = 34 };
    assert_signing(BYTES(NEXT, NEGATE, NEXT, NEGATE), "nyn");
    assert_signing(BYTES(NEXT, NEGATE_WITH_PC, NEXT, NEGATE_WITH_PC), "nyn");
    assert_signing(BYTES(SET, 1, 0, NEXT, SET, 2, 0x7f, NEXT, SET, 0, 0), "yyn");
    assert_signing(BYTES(DW_CFA_val_expression, RA_SIGN_STATE, 1, DW_OP_lit1, NEXT,
                         DW_CFA_restore | RA_SIGN_STATE, NEXT, DW_CFA_val_expression, RA_SIGN_STATE,
                         1, DW_OP_lit0),
                   "ynn");
}

static void assert_range(uint8_t encoding, const uint8_t *range, size_t size, const char *expected)
{
    AUTO_FREE char *text = rows_of(eh_frame(encoding, range, size, NULL, 0), CFI_EH_FRAME);
    AUTO_FREE char *row = xformat("%s cfa=rsp+8 ra=[cfa-8]\n", expected);
    assert_string_equal(text, row);
}

TEST(every_pointer_encoding)
{
#define WORD(low) low, 0, 0, 0, 0, 0, 0, 0
    assert_range(DW_EH_PE_absptr, BYTES(WORD(0x40), WORD(4)), "0x40 0x44");
    assert_range(DW_EH_PE_aligned, BYTES(WORD(0x40), WORD(4)), "0x40 0x44");
    assert_range(DW_EH_PE_udata8 | DW_EH_PE_textrel, BYTES(WORD(1), WORD(4)), "0x801 0x805");
    assert_range(DW_EH_PE_sdata8 | DW_EH_PE_pcrel, BYTES(WORD(1), WORD(4)), "0x2021 0x2025");
    assert_range(DW_EH_PE_uleb128, BYTES(0x80, 1, 4), "0x80 0x84");
    assert_range(DW_EH_PE_sleb128 | DW_EH_PE_datarel, BYTES(0x7f, 4), "0x2fff 0x3003");
    assert_range(DW_EH_PE_sdata2 | DW_EH_PE_pcrel, BYTES(0, 0xff, 4, 0), "0x1f20 0x1f24");
    assert_range(DW_EH_PE_udata4, BYTES(0, 0, 0, 0x80, 4, 0, 0, 0), "0x80000000 0x80000004");
}

TEST(debug_frame_of_version_4_in_64_bits)
{
#define WIDE 0xff, 0xff, 0xff, 0xff
    struct buffer bytes = {0};
    buffer_bytes(&bytes, BYTES(WIDE, WORD(20), WIDE, WIDE, 4, 0, 8, 0, 4, 0x78, 16, ON_ENTRY));
    buffer_bytes(&bytes, BYTES(WIDE, WORD(27), WORD(0), WORD(0x40), WORD(9), NEXT,
                               DW_CFA_def_cfa_offset, 16));
    AUTO_FREE char *text = rows_of(bytes, CFI_DEBUG_FRAME);
    assert_string_equal(text, "0x40 0x44 cfa=rsp+8 ra=[cfa-8]\n0x44 0x49 cfa=rsp+16 ra=[cfa-8]\n");
}

static void assert_debug_rows(uint8_t address_size, const char *expected)
{
    enum { SEGMENT_SIZE = 1, SEGMENT = 9 };
    struct buffer bytes = {0};
    buffer_bytes(&bytes,
                 BYTES(16, 0, 0, 0, WIDE, 4, 0, address_size, SEGMENT_SIZE, 1, 0x78, 16, ON_ENTRY));
    buffer_bytes(&bytes, BYTES(21, 0, 0, 0, 0, 0, 0, 0, SEGMENT, 0x40, 0, 0, 0, 9, 0, 0, 0,
                               DW_CFA_set_loc, SEGMENT, 0x42, 0, 0, 0, DW_CFA_def_cfa_offset, 16));
    AUTO_FREE char *text = rows_of(bytes, CFI_DEBUG_FRAME);
    assert_string_equal(text, expected);
}

TEST(an_address_has_the_segment_and_the_size_that_its_cie_gives)
{
    assert_debug_rows(4, "0x40 0x42 cfa=rsp+8 ra=[cfa-8]\n0x42 0x49 cfa=rsp+16 ra=[cfa-8]\n");
    assert_debug_rows(2, "has an invalid pointer");
}

TEST(an_unknown_letter_may_not_hide_a_personality_routine)
{
    struct buffer bytes = {0};
    buffer_bytes(&bytes, BYTES(16, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'X', 'P', 0, 1, 0x78, 16, 3,
                               DW_EH_PE_udata2, 1, 0));
    buffer_bytes(&bytes, BYTES(21, 0, 0, 0, 24, 0, 0, 0, WORD(0x40), WORD(4), 0));
    AUTO_FREE char *text = rows_of(bytes, CFI_EH_FRAME);
    assert_string_equal(text, "has an unknown augmentation");
}

/* The sanitizers judge the reads; what comes out must at least be a row for the address. */
TEST(mutated_sections_give_sound_rows_or_none)
{
    uint64_t seed = 3;
    size_t found = 0;
    for (int round = 0; round < 30000; round++) {
        uint8_t operations[24];
        for (size_t i = 0; i < sizeof operations; i++)
            operations[i] = random_below(&seed, random_below(&seed, 4) ? 0x17 : 0x100);
        AUTO(buffer_deinit)
        struct buffer bytes = eh_frame(DW_EH_PE_udata2, BYTES(0x10, 0, 0, 1), operations,
                                       random_below(&seed, sizeof operations));
        if (round % 2)
            bytes.bytes[random_below(&seed, bytes.size)] = random_magnitude(&seed);
        bytes.bytes = xreallocarray(bytes.bytes, bytes.size, 1);
        struct cfi_section section = section_of(&bytes, CFI_EH_FRAME);
        AUTO(cfi_table_deinit) struct cfi_table table;
        assert_int_equal(cfi_table_init(&table, &section, NULL), CFI_OK);
        struct row row;
        if (cfi_table_find_row(&table, 0x20, &row) != CFI_OK)
            continue;
        found++;
        assert_true(row.start <= 0x20 && row.end > 0x20);
        for (unsigned i = 1; i < row.rule_count; i++)
            assert_true(row.rules[i - 1].column < row.rules[i].column);
    }
    assert_true(found > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_to_advance),
        cmocka_unit_test(every_rule_for_a_register),
        cmocka_unit_test(states_nest_and_include_the_cfa),
        cmocka_unit_test(a_register_after_an_expression_brings_the_offset_back),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(every_way_in_which_aarch64_says_that_an_address_is_signed),
        cmocka_unit_test(every_pointer_encoding),
        cmocka_unit_test(debug_frame_of_version_4_in_64_bits),
        cmocka_unit_test(an_address_has_the_segment_and_the_size_that_its_cie_gives),
        cmocka_unit_test(an_unknown_letter_may_not_hide_a_personality_routine),
        cmocka_unit_test(mutated_sections_give_sound_rows_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
