/* The input is a byte for the machine, and an SFrame section. Its rows must survive their
 * translation into DWARF CFI. */
#include "cfi/sframe.h"

#include "binary/rows/sframe_table.h"
#include "cfi/program.h"
#include "fuzz/rows.h"

enum { MOST_ROWS = 300, LINK_ADDRESS = 0x100000 };

/* The FDEs are in the order of the functions, and there is none for one without rows. */
static void compare_function(struct sframe_function *function, const struct cfi_section *translated,
                             size_t *offset)
{
    struct fde fde = {0};
    struct cfi_program program;
    struct row row;
    enum sframe_status status;
    for (uint64_t end = function->start; (status = sframe_next_row(function, &row)) == SFRAME_OK;
         end = row.end) {
        require_sound_row(&row);
        REQUIRE(end <= row.start && row.end <= function->end);
        if (!fde.section) {
            REQUIRE(cfi_next_fde(translated, offset, &fde) == CFI_OK);
            REQUIRE(fde.start == row.start && fde.end == function->end);
            cfi_program_init(&program, &fde);
        }
        while (program.row.end <= row.start)
            REQUIRE(cfi_program_next(&program) == CFI_OK);
        REQUIRE(row.end <= program.row.end);
        REQUIRE(have_same_effect(translated->arch, &row, &program.row));
    }
    REQUIRE(status == SFRAME_END);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size)
        return 0;
    const struct arch *arch = arch_by_byte(*bytes);
    struct elf_bytes contents = {bytes + 1, size - 1, LINK_ADDRESS};
    AUTO(sframe_table_deinit) struct sframe_table for_walk, plain;
    error_free(sframe_table_translate(arch, &contents, MOST_ROWS, true, &for_walk));
    struct error *error = sframe_table_translate(arch, &contents, MOST_ROWS, false, &plain);
    error_free(error);
    REQUIRE(!plain.table.corrupt_count && plain.table.count == for_walk.table.count);
    if (error)
        return 0;

    struct sframe sframe;
    REQUIRE(sframe_open(&sframe, arch, contents.bytes, contents.size, LINK_ADDRESS, MOST_ROWS) ==
            SFRAME_OK);
    size_t offset = 0;
    for (uint32_t i = 0; i < sframe.function_count; i++) {
        struct sframe_function function;
        REQUIRE(sframe_function_at(&sframe, i, &function) == SFRAME_OK);
        compare_function(&function, &plain.table.section, &offset);
    }
    return 0;
}
