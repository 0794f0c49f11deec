#include "repair/subject.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/text.h"
#include "binary/debug/debug_file.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/frame_tables.h"
#include "binary/rows/machine_code.h"

static bool has_code_without_bytes(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_find_section(file, ".text", &header) && header.sh_type == SHT_NOBITS;
}

/* With -flto alone, machine code is made only when the object is linked. */
static bool has_only_intermediate_code(const struct subject *subject)
{
    if (!subject->layout.is_object)
        return false;
    struct elf_symbols symbols = elf_symbols_read(subject->file, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++)
        if (strcmp(elf_symbols_get(&symbols, i).name, "__gnu_lto_slim") == 0)
            return true;
    return false;
}

struct error *subject_open(struct subject *subject, const struct member *member)
{
    *subject = (struct subject){0};
    TRY(member_open(member, &subject->file, &subject->layout));
    struct elf_file *file = subject->file;
    if (file->header.e_type != ET_EXEC && file->header.e_type != ET_DYN)
        return error_new("cannot read %s: it is no executable, library or object file", file->path);
    if (has_code_without_bytes(file))
        return error_advise(error_new("cannot read %s: it is a debug file", file->path),
                            "give the binary that it describes");
    if (has_only_intermediate_code(subject))
        return error_advise(error_new("cannot read %s: it has only intermediate code", file->path),
                            "compile it with -ffat-lto-objects, or give the linked file");
    subject->plt.file = file;
    subject->debug = debug_file_open(file, NULL);
    symbol_table_add_with_debug(&subject->symbols, file, subject->debug);
    frame_table_load_eh(file, &subject->eh_frame);
    frame_table_load_debug(file, &subject->debug_frame);
    struct cfi_table *tables[] = {&subject->eh_frame, &subject->debug_frame};
    TRY(error_wrap(frame_tables_admit(file, tables, COUNT_OF(tables)), "cannot read %s",
                   file->path));
    return machine_code_load(file, &subject->symbols, &subject->eh_frame, &subject->debug_frame,
                             &subject->code);
}

void subject_deinit(struct subject *subject)
{
    namer_close(subject->namer);
    plt_deinit(&subject->plt);
    code_deinit(&subject->code);
    cfi_table_deinit(&subject->debug_frame);
    cfi_table_deinit(&subject->eh_frame);
    symbol_table_deinit(&subject->symbols);
    object_layout_deinit(&subject->layout);
    elf_file_close(subject->debug);
    elf_file_close(subject->file);
}

static size_t locate(struct subject *subject, uint64_t link_address, const struct place **places)
{
    /* Opening a namer may download, which only one thread at a time can do. */
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    if (!subject->namer) {
        pthread_mutex_lock(&opening);
        subject->namer = namer_open_elf(subject->file, NULL);
        pthread_mutex_unlock(&opening);
    }
    return namer_locate(subject->namer, link_address, places);
}

char *subject_symbol_name(struct subject *subject, uint64_t function_start)
{
    const struct place *places;
    return locate(subject, function_start, &places) ? xstrdup(places[0].function) : NULL;
}

char *subject_function_name(struct subject *subject, uint64_t function_start)
{
    return subject_symbol_name(subject, function_start)
               ?: xformat("%s+0x%" PRIx64, text_base_name(subject->file->path),
                          object_place(&subject->layout, function_start).address);
}

struct place subject_source(struct subject *subject, uint64_t link_address)
{
    const struct place *places;
    size_t count = locate(subject, link_address, &places);
    return count ? places[count - 1] : (struct place){0};
}

bool subject_function_is_covered(const struct function *function)
{
    uint64_t end = function->start;
    VECTOR_EACH(row, &function->rows)
        if (row->start == end)
            end = row->end;
    return function->undecided == DECIDED ||
           (function->undecided == UNDECIDED_UNPROVEN && end == function->end);
}

void subject_adapt_row(const struct subject *subject, struct row *row)
{
    /* libunwind ends the stack at an undefined frame pointer. A routine that overwrites it has a
     * caller that saved it, and whose rule brings it back. */
    uint8_t frame_pointer = subject->file->arch->fp;
    if (row_rule(row, frame_pointer).kind == RULE_UNDEFINED)
        row_set_rule(row, frame_pointer, (struct rule){.kind = RULE_SAME});
}

struct instruction subject_decode(const struct subject *subject, uint64_t link_address,
                                  struct effect effects[INSTRUCTION_MAX_EFFECTS])
{
    struct instruction instruction = {.size = 1, .control = CONTROL_INVALID};
    const struct code_bytes *text = code_text_at(&subject->code, link_address);
    if (text)
        code_decode(&subject->code, text, link_address, &instruction, effects);
    return instruction;
}
