/* Hand-assembled sections, for what Debian's assembler cannot write. The expected rows are worked
 * out from the format's description in binutils 2.46. */
#include "support/unit.h"

#include <elf.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "cfi/row_text.h"
#include "cfi/sframe.h"

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

/* The first two bytes of a row whose words are bytes. */
#define FROM_FP(start, words) start, (words) << 1
#define FROM_SP(start, words) start, (words) << 1 | 1

enum { START = 0x10, SIZE = 0x10, SIGNED = 0x80 };

struct kind {
    uint16_t machine;
    uint8_t version;
    bool is_flexible;
};

/* A section at address 0, with one function. */
static void assemble(struct buffer *out, struct kind kind, unsigned row_count, const uint8_t *rows,
                     size_t size)
{
    enum { SORTED = 1 };
    bool is_split = kind.version == 3;
    buffer_integer(out, 0xdee2, 2);
    buffer_bytes(out, BYTES(kind.version, SORTED, kind.machine == EM_S390 ? 4 : 2, 0, 0, 0));
    const uint32_t fields[] = {1, row_count, size + (is_split ? 5 : 0), 0, is_split ? 16 : 20};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_integer(out, fields[i], 4);
    buffer_integer(out, START, is_split ? 8 : 4);
    buffer_integer(out, SIZE, 4);
    buffer_integer(out, 0, 4);
    buffer_integer(out, row_count, is_split ? 2 : 4);
    if (is_split)
        buffer_bytes(out, BYTES(0, kind.is_flexible, 0));
    else
        buffer_integer(out, 0, 4);
    buffer_bytes(out, rows, size);
}

static void assert_rows(struct kind kind, unsigned row_count, const uint8_t *rows, size_t rows_size,
                        const char *expected)
{
    const struct arch *arch = arch_for_machine(kind.machine);
    AUTO(buffer_deinit) struct buffer bytes = {.big_endian = arch->big_endian};
    assemble(&bytes, kind, row_count, rows, rows_size);
    struct sframe sframe;
    struct sframe_function function;
    assert_int_equal(sframe_open(&sframe, arch, bytes.bytes, bytes.size, 0, row_count), SFRAME_OK);
    assert_int_equal(sframe_function_at(&sframe, 0, &function), SFRAME_OK);
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (struct row row; sframe_next_row(&function, &row) == SFRAME_OK;)
        row_print(out, arch, &row, ROW_FROM_TABLE);
    fclose(out);
    assert_string_equal(text, expected);
}

TEST(aarch64_has_a_frame_record_signing_and_roots)
{
    for (uint8_t version = 2; version <= 3; version++)
        assert_rows((struct kind){EM_AARCH64, version}, 3,
                    BYTES(FROM_SP(0, 1), 0, FROM_FP(4, 3) | SIGNED, 32, -24, -32, FROM_SP(8, 0)),
                    "0x10 0x14 cfa=sp+0 ra=x30\n"
                    "0x14 0x18 cfa=x29+32 ra=[cfa-24] x29=[cfa-32] return=signed\n"
                    "0x18 0x20 cfa=undefined ra=undefined\n");
}

TEST(s390x_scales_the_cfa_pads_the_return_address_and_names_registers)
{
    assert_rows((struct kind){EM_S390, 2}, 3,
                BYTES(FROM_SP(0, 2), 20, -48, FROM_FP(4, 3), 0, 0, -72, FROM_SP(8, 3), 0,
                      16 << 1 | 1, 17 << 1 | 1),
                "0x10 0x14 cfa=r15+320 ra=[cfa-48]\n"
                "0x14 0x18 cfa=r11+160 ra=r14 r11=[cfa-72]\n"
                "0x18 0x20 cfa=r15+160 ra=f0 r11=f2\n");
}

TEST(s390x_scales_a_flexible_cfa_too)
{
    enum { REGISTER = 1, LOADS = 2, R15 = 15 << 3 | REGISTER };
    assert_rows((struct kind){EM_S390, 3, true}, 2,
                BYTES(FROM_FP(0, 4), R15, 1, 16 << 3 | REGISTER, 0, FROM_FP(4, 5), R15 | LOADS, 2,
                      0, LOADS, -72),
                "0x10 0x14 cfa=r15+168 ra=f0\n"
                "0x14 0x20 cfa=[r15+176] ra=r14 r11=[cfa-72]\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aarch64_has_a_frame_record_signing_and_roots),
        cmocka_unit_test(s390x_scales_the_cfa_pads_the_return_address_and_names_registers),
        cmocka_unit_test(s390x_scales_a_flexible_cfa_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
