#include "repair/fix.h"

#include <dwarf.h>

#include "base/search.h"
#include "cfi/program.h"
#include "repair/destination.h"
#include "repair/elf_copy.h"

struct fixer {
    const struct code_file *input;
    struct elf_copy copy;
    struct map replaced; /* the offsets of FDEs in the old .eh_frame */
    fix_listener *listener;
    void *context;
};

static void fixer_deinit(struct fixer *fixer)
{
    elf_copy_deinit(&fixer->copy);
    map_deinit(&fixer->replaced);
}

/* Whether the address is in a disproved range. Lowers `*end` to where that changes. */
static bool is_disproved(const struct function *function, uint64_t address, uint64_t *end)
{
    const struct range *ranges = function->disproved.items;
    size_t count = count_at_most(ranges, function->disproved.count, start, address);
    bool is_inside = count && address < ranges[count - 1].end;
    if (is_inside || count < function->disproved.count)
        *end = MIN(*end, is_inside ? ranges[count - 1].end : ranges[count].start);
    return is_inside;
}

/* Plans one of the file's rows, with the function's in the places where it is proven wrong. */
static void plan_corrected_row(const struct code_file *input, struct cfi_plan *plan,
                               const struct row *own, const struct function *function)
{
    struct row row;
    for (uint64_t at = own->start, end; at < own->end; at = end) {
        end = own->end;
        if (is_disproved(function, at, &end) && function_find_row(function, at, &row)) {
            code_file_adapt_row(input, &row);
            end = MIN(end, row.end);
        } else {
            row_copy(&row, own);
        }
        row.start = at;
        cfi_plan_add(plan, &row);
    }
}

/* False, with nothing written, if rows cannot say all that the FDE's instructions do. */
static bool rewrite(struct fixer *fixer, const struct fde *fde, const struct function *function)
{
    AUTO(cfi_plan_deinit) struct cfi_plan plan;
    struct cfi_program program;
    cfi_plan_init(&plan, fde->section->arch->entry_row);
    plan.has_b_key = function->has_b_key;
    cfi_program_init(&program, fde);
    while (cfi_program_next(&program) == CFI_OK) {
        cfi_plan_set_args_size(&plan, program.row.start, program.args_size);
        plan_corrected_row(fixer->input, &plan, &program.row, function);
    }
    if (program.status != CFI_NONE || program.has_rare_signing)
        return false;
    cfi_writer_replace(&fixer->copy.writer, fde, &plan);
    return true;
}

static void keep(struct fixer *fixer, const struct fde *fde)
{
    static const struct function nothing_disproved;
    struct cfi_program program;
    cfi_program_init(&program, fde);
    while (cfi_program_next(&program) == CFI_OK)
        continue;
    if (!program.has_set_location || !rewrite(fixer, fde, &nothing_disproved))
        cfi_writer_copy(&fixer->copy.writer, fde);
}

/* One FDE for each unbroken run of rows: an FDE has no way to say "unknown". */
static void add_inferred(struct fixer *fixer, const struct function *function)
{
    const struct function_row *rows = function->rows.items;
    for (size_t i = 0; i < function->rows.count;) {
        AUTO(cfi_plan_deinit) struct cfi_plan plan;
        cfi_plan_init(&plan, fixer->input->file->arch->entry_row);
        plan.has_b_key = function->has_b_key;
        uint64_t start = rows[i].start;
        struct row row;
        do {
            function_row(function, i++, &row);
            code_file_adapt_row(fixer->input, &row);
            cfi_plan_add(&plan, &row);
        } while (i < function->rows.count && rows[i].start == row.end);
        cfi_writer_add(&fixer->copy.writer, start, row.end, &plan);
    }
}

static enum fix_action fix_function(struct fixer *fixer, const struct function *function)
{
    const struct code_file *input = fixer->input;
    struct fde fde;
    if (cfi_table_find_fde(&input->eh_frame, function->start, &fde) == CFI_OK) {
        if (!function->disproved.count || map_get(&fixer->replaced, fde.offset) != MAP_ABSENT ||
            !rewrite(fixer, &fde, function))
            return FIX_KEPT;
        map_set(&fixer->replaced, fde.offset, true);
        elf_copy_empty_fde(&fixer->copy, &fde);
        return FIX_CORRECTED;
    }
    if (cfi_table_find_fde(&input->debug_frame, function->start, &fde) == CFI_OK &&
        fde.start == function->start && fde.end == function->end && rewrite(fixer, &fde, function))
        return FIX_ADDED;
    add_inferred(fixer, function);
    return function_is_covered(function) ? FIX_ADDED : FIX_UNDECIDED;
}

static void visit(void *context, struct function *function, double progress)
{
    struct fixer *fixer = context;
    fixer->listener(fixer->context, function, fix_function(fixer, function), progress);
}

/* Whether the loader supplies the pointer, so that the file's bytes do not say where it points. */
static bool is_relocated(const struct elf_file *file, uint8_t encoding, bool is_zero)
{
    enum { BASE_BITS = 0x70 };
    return encoding != DW_EH_PE_omit && (encoding & BASE_BITS) == DW_EH_PE_absptr &&
           (file->header.e_type == ET_DYN || is_zero);
}

/* Dropping or garbling an FDE could break an exception that works today. */
static struct error *require_movable(const struct elf_file *file, const struct fde *fde,
                                     enum cfi_status status)
{
    if (status != CFI_OK)
        return error_new("the entry at 0x%zx of its .eh_frame %s", fde->offset,
                         cfi_status_text(status));
    if (is_relocated(file, fde->cie.address_encoding, false) ||
        is_relocated(file, fde->cie.lsda_encoding, false) ||
        is_relocated(file, fde->cie.personality_encoding, !fde->cie.personality))
        return error_advise(error_new("its .eh_frame is relocated when it is loaded"),
                            "compile it with -fPIC");
    return NULL;
}

static struct error *keep_the_rest(struct fixer *fixer)
{
    const struct cfi_table *table = &fixer->input->eh_frame;
    for (size_t i = 0; i < table->count; i++) {
        struct fde fde;
        enum cfi_status status = cfi_table_fde(table, i, &fde);
        TRY(require_movable(fixer->input->file, &fde, status));
        if (fde.start != fde.end && map_get(&fixer->replaced, fde.offset) == MAP_ABSENT)
            keep(fixer, &fde);
    }
    return NULL;
}

static struct error *fix(struct fixer *fixer, const char *path)
{
    const struct code_file *input = fixer->input;
    if (input->layout.is_object)
        return error_advise(error_new("it is an object file"),
                            "fix the linked file, or paste the directives from 'backstay cfi "
                            "suggest' into its source");
    AUTO(output_deinit) struct output output = {0};
    TRY(destination_open_copy(&output, path, input->file));
    TRY(elf_copy_init(&fixer->copy, input->file));

    struct function_list *functions = function_list_new(&input->code, 0);
    function_list_analyse_all(functions, visit, fixer);
    function_list_free(functions);
    TRY(keep_the_rest(fixer));
    TRY(elf_copy_write(&fixer->copy, output.stream));
    return output_commit(&output);
}

struct error *fix_write(struct code_file *input, const char *path, fix_listener *listener,
                        void *context, bool *can_be_stripped)
{
    AUTO(fixer_deinit)
    struct fixer fixer = {.input = input, .listener = listener, .context = context};
    TRY(error_wrap(fix(&fixer, path), "cannot fix %s", input->file->path));
    *can_be_stripped = !fixer.copy.has_moved_table;
    return NULL;
}
