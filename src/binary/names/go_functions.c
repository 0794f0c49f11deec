#include "binary/names/go_functions.h"

#include "binary/elf/go_module.h"

enum {
    INDEX_ENTRY_SIZE = 8, /* the offsets of the code and of the record */
    LONGEST_TEXT = 1 << 20,
};

static const struct go_format formats[] = {
    {0xfffffff0, .record_size = 40, .call_size = 20, .call_name = 12, .call_site = 16}, /* 1.18 */
    {0xfffffff1, .record_size = 44, .call_size = 16, .call_name = 4, .call_site = 8},   /* 1.20 */
};

static struct cursor at_most(struct cursor cursor, uint64_t size)
{
    return cursor_split(&cursor, MIN(size, cursor_left(&cursor)));
}

const char *go_text_at(struct cursor texts, uint32_t offset)
{
    const uint8_t *before = cursor_take(&texts, offset);
    texts = at_most(texts, LONGEST_TEXT);
    return before && (!offset || !before[offset - 1]) ? cursor_string(&texts) : "";
}

struct go_values go_values_open(const struct go_functions *table, uint32_t list,
                                uint64_t most_bytes)
{
    return (struct go_values){-1, 0, at_most(go_skip(table->values, list), list ? most_bytes : 0),
                              table->instruction_unit};
}

bool go_values_next(struct go_values *values)
{
    uint32_t change = cursor_uleb(&values->pairs);
    if (!change && values->end)
        return false;
    uint64_t distance = (uint32_t)cursor_uleb(&values->pairs);
    values->value = (int32_t)((uint32_t)values->value + (change >> 1 ^ -(change & 1)));
    values->end += distance * values->instruction_unit;
    return !values->pairs.failed;
}

static uint32_t code_offset(const struct go_functions *table, size_t index)
{
    return go_u32_at(table->functions, index * INDEX_ENTRY_SIZE);
}

static struct cursor record_at(const struct go_functions *table, size_t index)
{
    return go_skip(table->functions, go_u32_at(table->functions, index * INDEX_ENTRY_SIZE + 4));
}

struct cursor go_functions_record(const struct go_functions *table, uint64_t start)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (code_offset(table, middle) <= start - table->text_start)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_found = low && code_offset(table, low - 1) == start - table->text_start;
    return is_found ? record_at(table, low - 1) : go_skip(cursor_over(NULL, 0, false), 1);
}

const char *go_functions_name(const struct go_functions *table, size_t index)
{
    return go_text_at(table->names, go_u32_at(record_at(table, index), GO_NAME));
}

bool go_functions_writes_sp(const struct go_functions *table, size_t index)
{
    enum { FLAGS_FROM_END = 3, FLAG_WRITES_SP = 2 };
    struct cursor flags =
        go_skip(record_at(table, index), table->format->record_size - FLAGS_FROM_END);
    return cursor_u8(&flags) & FLAG_WRITES_SP;
}

/* The functions lie in order and within the file, which bounds the work of measuring them all. They
 * end where the module says, unless a linker has moved parts of the code apart. */
static bool fits_code(const struct elf_file *file, const struct go_functions *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (code_offset(table, i) > code_offset(table, i + 1))
            return false;
    uint64_t size = code_offset(table, table->count);
    return size <= (uint64_t)file->status.st_size &&
           table->text_start + size == go_module_of(file)->text_end;
}

struct go_functions go_functions_read(const struct elf_file *file)
{
    const struct go_module *module = go_module_of(file);
    struct go_functions table = {.text_start = module->text_start}, none = {0};
    struct cursor whole = elf_file_cursor(file, &module->table), header = whole;
    uint32_t magic = cursor_u32(&header);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].magic == magic)
            table.format = &formats[i];
    cursor_u16(&header); /* padding */
    table.instruction_unit = cursor_u8(&header);
    size_t word = cursor_u8(&header);
    if (!table.format || (word != 4 && word != 8))
        return none;
    table.count = cursor_unsigned(&header, word);
    cursor_take(&header, 2 * word); /* the count of files, and in some releases the code's start */
    table.names = go_skip(whole, cursor_unsigned(&header, word));
    table.units = go_skip(whole, cursor_unsigned(&header, word));
    table.files = go_skip(whole, cursor_unsigned(&header, word));
    table.values = go_skip(whole, cursor_unsigned(&header, word));
    table.functions = go_skip(whole, cursor_unsigned(&header, word));
    bool is_whole =
        !header.failed && table.count < cursor_left(&table.functions) / INDEX_ENTRY_SIZE;
    return is_whole && fits_code(file, &table) ? table : none;
}

/* The next function may be far off, past code in other languages. But a function's list of stack
 * depths spans exactly its own code. */
static uint64_t code_size(const struct go_functions *table, size_t index, uint64_t room)
{
    uint32_t list = go_u32_at(record_at(table, index), GO_STACK_DEPTHS);
    struct go_values depths = go_values_open(table, list, room * GO_LONGEST_PAIR);
    uint64_t size = 0;
    while (size < room && go_values_next(&depths))
        size = depths.end;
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
