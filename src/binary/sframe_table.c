#include "binary/sframe_table.h"

#include <dwarf.h>

#include "cfi/sframe.h"
#include "cfi/writer.h"

struct translation {
    struct cfi_writer writer;
    uint32_t unknown_registers;
    /* Rows repeat and functions may share them, so only the file's size bounds their number. */
    uint64_t rows_left;
};

bool sframe_table_bytes(const struct elf_file *file, struct elf_bytes *contents)
{
    const GElf_Phdr *segment = elf_file_find_segment(file, SFRAME_SEGMENT_TYPE);
    return elf_file_section(file, ".sframe", contents) ||
           (segment && elf_file_loaded(file, segment->p_vaddr, segment->p_filesz, contents));
}

static enum sframe_status translate(struct translation *translation,
                                    struct sframe_function *function)
{
    const struct arch *arch = translation->writer.arch;
    struct fde fde = {.start = function->end,
                      .end = function->end,
                      .cie = {.return_column = arch->entry_row->return_column,
                              .is_signal_frame = function->is_signal_frame,
                              .lsda_encoding = DW_EH_PE_omit,
                              .personality_encoding = DW_EH_PE_omit}};
    AUTO(cfi_plan_deinit) struct cfi_plan plan;
    cfi_plan_init(&plan, arch->entry_row);
    struct row row;
    enum sframe_status status;
    translation->rows_left -= MIN(translation->rows_left, function->row_count);
    while ((status = sframe_next_row(function, &row)) == SFRAME_OK) {
        if (!translation->rows_left)
            return SFRAME_BAD_FUNCTION;
        translation->rows_left--;
        if (row.cfa.kind == RULE_UNDEFINED)
            row.cfa = arch->entry_row->cfa; /* DWARF cannot say that, and a root needs none */
        for (uint32_t left = translation->unknown_registers; left; left &= left - 1)
            row_set_rule(&row, __builtin_ctz(left), (struct rule){.kind = RULE_UNDEFINED});
        fde.start = MIN(fde.start, row.start);
        cfi_plan_add(&plan, &row);
    }
    if (status != SFRAME_END)
        return status;
    if (fde.start != fde.end)
        cfi_writer_replace(&translation->writer, &fde, &plan);
    return translation->rows_left ? SFRAME_OK : SFRAME_BAD_FUNCTION;
}

struct error *sframe_table_load(const struct elf_file *file, bool is_for_walk,
                                struct sframe_table *table)
{
    *table = (struct sframe_table){0};
    const struct arch *arch = file->arch;
    struct elf_bytes contents;
    if (!sframe_table_bytes(file, &contents))
        return NULL;
    struct translation translation = {.unknown_registers =
                                          is_for_walk ? arch->callee_saved & ~(1U << arch->fp) : 0,
                                      .rows_left = file->status.st_size + contents.size};
    cfi_writer_init(&translation.writer, arch, contents.link_address);
    struct sframe sframe;
    enum sframe_status status =
        sframe_open(&sframe, arch, contents.bytes, contents.size, contents.link_address);
    for (uint32_t i = 0; status == SFRAME_OK && i < sframe.function_count; i++) {
        struct sframe_function function;
        status = sframe_function_at(&sframe, i, &function);
        if (status == SFRAME_OK)
            status = translate(&translation, &function);
    }
    if (translation.writer.is_out_of_reach)
        status = SFRAME_BAD_FUNCTION;
    else
        buffer_bytes(&table->frames, translation.writer.frames.bytes,
                     translation.writer.frames.size);
    cfi_writer_deinit(&translation.writer);
    struct cfi_section section = {CFI_EH_FRAME, arch, table->frames.bytes, table->frames.size,
                                  contents.link_address};
    memory_check(cfi_table_init(&table->table, &section, NULL) == CFI_OK ? table : NULL);
    return status == SFRAME_OK ? NULL : error_new(".sframe %s", sframe_status_text(status));
}

void sframe_table_deinit(struct sframe_table *table)
{
    cfi_table_deinit(&table->table);
    buffer_deinit(&table->frames);
}
