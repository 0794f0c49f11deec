#include "binary/names/go_functions.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    INDEX_ENTRY_SIZE = 8, /* the offsets of the code and of the record */
    RECORD_NAME = 4,
    RECORD_STACK_DEPTHS = 16,
};

static struct cursor skipping(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

static uint32_t u32_at(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor_u32(&cursor);
}

static uint32_t code_offset(const struct go_functions *table, size_t index)
{
    return u32_at(table->functions, index * INDEX_ENTRY_SIZE);
}

static uint32_t record_field(const struct go_functions *table, size_t index, size_t field)
{
    return u32_at(table->functions, u32_at(table->functions, index * INDEX_ENTRY_SIZE + 4) + field);
}

const char *go_functions_name(const struct go_functions *table, size_t index)
{
    struct cursor name = skipping(table->names, record_field(table, index, RECORD_NAME));
    return cursor_string(&name);
}

/* Where the header leaves the start of the code to the loader, it is that of .text if the Go linker
 * laid that out. Then the program's entry is one of the runtime's. */
static bool find_text_start(const struct elf_file *file, struct go_functions *table)
{
    GElf_Shdr text;
    if (!elf_file_find_section(file, ".text", &text))
        return false;
    table->text_start = text.sh_addr;
    for (size_t i = 0; i < table->count; i++)
        if (text.sh_addr + code_offset(table, i) == file->header.e_entry)
            return strncmp(go_functions_name(table, i), "_rt0_", 5) == 0;
    return false;
}

/* The functions lie in order and within the file, which bounds the work of measuring them all. */
static bool is_in_order(const struct elf_file *file, const struct go_functions *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (code_offset(table, i) > code_offset(table, i + 1))
            return false;
    return code_offset(table, table->count) <= (uint64_t)file->status.st_size;
}

struct go_functions go_functions_read(const struct elf_file *file)
{
    struct go_functions table = {0}, none = {0};
    struct elf_bytes contents;
    if (!elf_file_section(file, ".gopclntab", &contents) &&
        !elf_file_section(file, ".data.rel.ro.gopclntab", &contents))
        return none;
    struct cursor whole = elf_file_cursor(file, &contents), header = whole;
    uint32_t magic = cursor_u32(&header);
    cursor_u16(&header); /* padding */
    table.instruction_unit = cursor_u8(&header);
    size_t word = cursor_u8(&header);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || (word != 4 && word != 8))
        return none;
    table.count = cursor_unsigned(&header, word);
    cursor_take(&header, word); /* the count of files */
    table.text_start = cursor_unsigned(&header, word);
    table.names = skipping(whole, cursor_unsigned(&header, word));
    cursor_take(&header, 2 * word); /* the tables of units and files */
    table.values = skipping(whole, cursor_unsigned(&header, word));
    table.functions = skipping(whole, cursor_unsigned(&header, word));
    if (header.failed || table.count >= cursor_left(&table.functions) / INDEX_ENTRY_SIZE ||
        !is_in_order(file, &table))
        return none;
    return table.text_start || find_text_start(file, &table) ? table : none;
}

/* The next function may be far off, past code in other languages. But a function's list of stack
 * depths, pairs of a change and a distance, spans exactly its own code. */
static uint64_t code_size(const struct go_functions *table, size_t index, uint64_t room)
{
    uint32_t offset = record_field(table, index, RECORD_STACK_DEPTHS);
    struct cursor pairs = skipping(table->values, offset);
    uint64_t size = 0, distance = offset;
    while (distance && size < room && (cursor_uleb(&pairs) || size == 0)) {
        distance = cursor_uleb(&pairs) * table->instruction_unit;
        size += distance;
    }
    return MIN(size, room);
}

bool go_functions_get(const struct go_functions *table, size_t index, struct symbol *symbol)
{
    uint32_t offset = code_offset(table, index), next = code_offset(table, index + 1);
    uint64_t start = table->text_start + offset;
    uint64_t end = start + code_size(table, index, next - offset);
    const char *name = go_functions_name(table, index);
    if (end <= start || !*name)
        return false;
    *symbol = (struct symbol){start, end, name, SYMBOL_VERBATIM};
    return true;
}
