#include "binary/rows/sframe_table.h"

#include "cfi/sframe.h"
#include "cfi/writer.h"

bool sframe_table_bytes(const struct elf_file *file, struct elf_bytes *contents)
{
    const GElf_Phdr *segment = elf_file_find_segment(file, SFRAME_SEGMENT_TYPE);
    return elf_file_section(file, ".sframe", contents) ||
           (segment && elf_file_loaded(file, segment->p_vaddr, segment->p_filesz, contents));
}

static enum sframe_status translate_function(struct sframe_function *function,
                                             uint32_t unknown_registers, struct cfi_writer *writer)
{
    const struct arch *arch = writer->arch;
    AUTO(cfi_plan_deinit) struct cfi_plan plan;
    cfi_plan_init(&plan, arch->entry_row);
    plan.is_signal_frame = function->is_signal_frame;
    uint64_t start = function->end;
    struct row row;
    enum sframe_status status;
    while ((status = sframe_next_row(function, &row)) == SFRAME_OK) {
        if (row.cfa.kind == RULE_UNDEFINED)
            row.cfa = arch->entry_row->cfa; /* DWARF cannot say that, and a root needs none */
        for (uint32_t left = unknown_registers; left; left &= left - 1)
            row_set_rule(&row, __builtin_ctz(left), (struct rule){.kind = RULE_UNDEFINED});
        start = MIN(start, row.start);
        cfi_plan_add(&plan, &row);
    }
    if (status != SFRAME_END)
        return status;
    if (start != function->end)
        cfi_writer_add(writer, start, function->end, &plan);
    return SFRAME_OK;
}

static enum sframe_status translate_table(struct sframe *sframe, uint32_t unknown_registers,
                                          struct cfi_writer *writer)
{
    enum sframe_status status = SFRAME_OK;
    for (uint32_t i = 0; status == SFRAME_OK && i < sframe->function_count; i++) {
        struct sframe_function function;
        status = sframe_function_at(sframe, i, &function);
        if (status == SFRAME_OK)
            status = translate_function(&function, unknown_registers, writer);
    }
    return status;
}

struct error *sframe_table_translate(const struct arch *arch, const struct elf_bytes *contents,
                                     uint64_t most_rows, bool is_for_walk,
                                     struct sframe_table *table)
{
    *table = (struct sframe_table){0};
    uint32_t unknown_registers = is_for_walk ? arch->callee_saved & ~(1U << arch->fp) : 0;
    AUTO(cfi_writer_deinit) struct cfi_writer writer;
    cfi_writer_init(&writer, arch, contents->link_address);
    struct sframe sframe;
    enum sframe_status status = sframe_open(&sframe, arch, contents->bytes, contents->size,
                                            contents->link_address, most_rows);
    while (status == SFRAME_OK)
        status = translate_table(&sframe, unknown_registers, &writer) ?: sframe_open_next(&sframe);
    if (!writer.is_out_of_reach)
        buffer_bytes(&table->frames, writer.frames.bytes, writer.frames.size);
    else if (status == SFRAME_END)
        status = SFRAME_BAD_FUNCTION;
    struct cfi_section section = {CFI_EH_FRAME, arch, table->frames.bytes, table->frames.size,
                                  contents->link_address};
    memory_check(cfi_table_init(&table->table, &section, NULL) == CFI_OK ? table : NULL);
    return status == SFRAME_END ? NULL : error_new(".sframe %s", sframe_status_text(status));
}

struct error *sframe_table_load(const struct elf_file *file, bool is_for_walk,
                                struct sframe_table *table)
{
    *table = (struct sframe_table){0};
    struct elf_bytes contents;
    if (!sframe_table_bytes(file, &contents))
        return NULL;
    return sframe_table_translate(file->arch, &contents, file->status.st_size, is_for_walk, table);
}

void sframe_table_deinit(struct sframe_table *table)
{
    cfi_table_deinit(&table->table);
    buffer_deinit(&table->frames);
}
