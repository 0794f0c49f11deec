#include "repair/code_file.h"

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
static bool has_only_intermediate_code(const struct code_file *input)
{
    if (!input->layout.is_object)
        return false;
    struct elf_symbols symbols = elf_symbols_read(input->file, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++)
        if (strcmp(elf_symbols_get(&symbols, i).name, "__gnu_lto_slim") == 0)
            return true;
    return false;
}

struct error *code_file_open(struct code_file *input, const struct member *member)
{
    *input = (struct code_file){0};
    TRY(member_open(member, &input->file, &input->layout));
    struct elf_file *file = input->file;
    if (file->header.e_type != ET_EXEC && file->header.e_type != ET_DYN)
        return error_new("cannot read %s: it is no executable, library or object file", file->path);
    if (has_code_without_bytes(file))
        return error_advise(error_new("cannot read %s: it is a debug file", file->path),
                            "give the binary that it describes");
    if (has_only_intermediate_code(input))
        return error_advise(error_new("cannot read %s: it has only intermediate code", file->path),
                            "compile it with -ffat-lto-objects, or give the linked file");
    input->plt.file = file;
    input->debug = debug_file_open(file, NULL);
    symbol_table_add_with_debug(&input->symbols, file, input->debug);
    frame_table_load_eh(file, &input->eh_frame);
    frame_table_load_debug(file, &input->debug_frame);
    struct cfi_table *tables[] = {&input->eh_frame, &input->debug_frame};
    TRY(error_wrap(frame_tables_admit(file, tables, COUNT_OF(tables)), "cannot read %s",
                   file->path));
    return machine_code_load(file, &input->symbols, &input->eh_frame, &input->debug_frame,
                             &input->code);
}

void code_file_deinit(struct code_file *input)
{
    namer_close(input->namer);
    plt_deinit(&input->plt);
    code_deinit(&input->code);
    cfi_table_deinit(&input->debug_frame);
    cfi_table_deinit(&input->eh_frame);
    symbol_table_deinit(&input->symbols);
    object_layout_deinit(&input->layout);
    elf_file_close(input->debug);
    elf_file_close(input->file);
}

static size_t locate(struct code_file *input, uint64_t link_address, const struct place **places)
{
    /* Opening a namer may download, which only one thread at a time can do. */
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    if (!input->namer) {
        pthread_mutex_lock(&opening);
        input->namer = namer_open_elf(input->file, NULL);
        pthread_mutex_unlock(&opening);
    }
    return namer_locate(input->namer, link_address, places);
}

char *code_file_symbol_name(struct code_file *input, uint64_t function_start)
{
    const struct place *places;
    return locate(input, function_start, &places) ? xstrdup(places[0].function) : NULL;
}

char *code_file_function_name(struct code_file *input, uint64_t function_start)
{
    return code_file_symbol_name(input, function_start)
               ?: xformat("%s+0x%" PRIx64, text_base_name(input->file->path),
                          object_place(&input->layout, function_start).address);
}

struct place code_file_source(struct code_file *input, uint64_t link_address)
{
    const struct place *places;
    size_t count = locate(input, link_address, &places);
    return count ? places[count - 1] : (struct place){0};
}

void code_file_adapt_row(const struct code_file *input, struct row *row)
{
    /* libunwind ends the stack at an undefined frame pointer. A routine that overwrites it has a
     * caller that saved it, and whose rule brings it back. */
    uint8_t frame_pointer = input->file->arch->fp;
    if (row_rule(row, frame_pointer).kind == RULE_UNDEFINED)
        row_set_rule(row, frame_pointer, (struct rule){.kind = RULE_SAME});
}

struct instruction code_file_decode(const struct code_file *input, uint64_t link_address,
                                    struct effect effects[INSTRUCTION_MAX_EFFECTS])
{
    struct instruction instruction = {.size = 1, .control = CONTROL_INVALID};
    const struct code_bytes *text = code_text_at(&input->code, link_address);
    if (text)
        code_decode(&input->code, text, link_address, &instruction, effects);
    return instruction;
}
