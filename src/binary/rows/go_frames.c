#include "binary/rows/go_frames.h"

#include "binary/names/go_functions.h"
#include "cfi/writer.h"

/* Where a call leaves the return address in a register, Go saves it at the bottom of the frame. */
static void set_depth(struct row *row, const struct arch *arch, int32_t depth)
{
    row->cfa.offset = arch->entry_row->cfa.offset + depth;
    struct rule slot = row_rule(arch->entry_row, row->return_column);
    if (slot.kind != RULE_LOAD && depth)
        slot = rule_load(BASE_CFA, -row->cfa.offset, 0);
    row_set_rule(row, row->return_column, slot);
}

static void translate(const struct go_functions *table, const struct symbol *function,
                      struct cfi_writer *writer)
{
    const struct arch *arch = writer->arch;
    struct cursor record = go_functions_record(table, function->start);
    struct row row;
    row_copy(&row, arch->entry_row);
    for (uint32_t left = arch->callee_saved; left; left &= left - 1)
        row_set_rule(&row, __builtin_ctz(left), (struct rule){.kind = RULE_UNDEFINED});
    AUTO(cfi_plan_deinit) struct cfi_plan plan;
    cfi_plan_init(&plan, arch->entry_row);
    uint64_t size = function->end - function->start;
    struct go_values depths =
        go_values_open(table, go_u32_at(record, GO_STACK_DEPTHS), size * GO_LONGEST_PAIR);
    for (row.end = function->start;
         row.end < function->end && go_values_next(&depths) && depths.value >= 0;) {
        row.start = row.end;
        row.end = function->start + MIN(depths.end, size);
        set_depth(&row, arch, depths.value);
        if (row.start < row.end)
            cfi_plan_add(&plan, &row);
    }
    if (row.end > function->start)
        cfi_writer_add(writer, function->start, row.end, &plan);
}

void go_frames_load(const struct elf_file *file, struct go_frames *frames)
{
    *frames = (struct go_frames){0};
    struct go_functions table = go_functions_read(file);
    if (!table.count)
        return;
    uint64_t link_address = table.text_start & -(uint64_t)ARCH_WORD_SIZE;
    AUTO(cfi_writer_deinit) struct cfi_writer writer;
    cfi_writer_init(&writer, file->arch, link_address);
    struct symbol function;
    for (size_t i = 0; i < table.count; i++)
        if (!go_functions_writes_sp(&table, i) && go_functions_get(&table, i, &function))
            translate(&table, &function, &writer);
    if (!writer.is_out_of_reach)
        buffer_bytes(&frames->bytes, writer.frames.bytes, writer.frames.size);
    struct cfi_section section = {CFI_EH_FRAME, file->arch, frames->bytes.bytes, frames->bytes.size,
                                  link_address};
    memory_check(cfi_table_init(&frames->table, &section, NULL) == CFI_OK ? frames : NULL);
}

void go_frames_deinit(struct go_frames *frames)
{
    cfi_table_deinit(&frames->table);
    buffer_deinit(&frames->bytes);
}
