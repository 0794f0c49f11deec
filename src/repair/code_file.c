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

struct listing {
    struct code_file *input;
    const struct function *function;
    enum listing_style style;
};

char *code_file_label(const struct code_file *input, uint64_t link_address)
{
    struct object_place place = object_place(&input->layout, link_address);
    return xformat(".Lat_%" PRIx64, place.address);
}

/* Without the symbol's version. A modifier between colons goes first. */
static char *symbol_plus(const char *symbol, int64_t offset, const char *modifier)
{
    int length = strcspn(symbol, "@");
    const char *before = *modifier == ':' ? modifier : "", *after = *before ? "" : modifier;
    return offset ? xformat("%s%.*s%s%+" PRId64, before, length, symbol, after, offset)
                  : xformat("%s%.*s%s", before, length, symbol, after);
}

static char *name_code(struct code_file *input, uint64_t link_address)
{
    const struct symbol *symbol = symbol_table_find(&input->symbols, link_address);
    if (symbol)
        return symbol_plus(symbol->name, link_address - symbol->start, "");
    const char *target = plt_target(&input->plt, &input->symbols, link_address);
    return target ? symbol_plus(target, 0, "@PLT") : NULL;
}

static char *name_operand(void *context, const struct operand *operand)
{
    const struct listing *listing = context;
    struct code_file *input = listing->input;
    struct object_place place = object_place(&input->layout, operand->value);
    const struct range own = {listing->function->start, listing->function->end};
    if (operand->is_relative && range_holds(own, operand->value))
        return listing->style == LISTING_LABELS ? code_file_label(input, operand->value)
               : operand->is_branch             ? xformat("0x%" PRIx64, place.address)
                                                : name_code(input, operand->value);
    const struct object_reference *reference = object_reference(&input->layout, operand->field);
    if (reference && *reference->modifier == ':')
        return symbol_plus(reference->symbol, reference->addend, reference->modifier);
    if (reference)
        return symbol_plus(reference->symbol,
                           *reference->modifier ? 0 : operand->value - reference->symbol_address,
                           reference->modifier);
    char *name = operand->is_relative ? name_code(input, operand->value) : NULL;
    return name || !operand->is_branch ? name : xformat("0x%" PRIx64, place.address);
}

char *code_file_instruction_text(struct code_file *input, const struct function *function,
                                 uint64_t link_address, enum listing_style style)
{
    struct cursor code = code_cursor(&input->code, link_address);
    struct operand_namer namer = {name_operand, &(struct listing){input, function, style}};
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    AUTO_FREE char *text = NULL;
    if (code_file_decode(input, link_address, effects).control != CONTROL_INVALID)
        text = input->code.decoder->print(code.at, cursor_left(&code), link_address, &namer);
    return text ? text_printable(text) : xformat(".byte 0x%02x", cursor_u8(&code));
}
