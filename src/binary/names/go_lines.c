#include "binary/names/go_lines.h"

#include "binary/elf/go_module.h"

enum { CALLS_LIST = 2, CALLS_DATA = 3 }; /* among a function's further lists, and its data */
enum { NO_VALUE = -1, LARGEST_CALL = 20, DEEPEST_CALL = 1024, MOST_BYTES_READ = 4 << 20 };

/* The search for one address. */
struct search {
    const struct elf_file *file;
    const struct go_functions *table;
    struct cursor record;
    size_t bytes_left; /* that may still be read of its lists */
};

static int32_t value_at(struct search *search, uint32_t list, uint64_t code_offset)
{
    struct go_values values = go_values_open(search->table, list, search->bytes_left);
    size_t size = cursor_left(&values.pairs);
    bool is_found = false;
    while (!is_found && go_values_next(&values))
        is_found = code_offset < values.end;
    search->bytes_left -= size - cursor_left(&values.pairs);
    return is_found ? values.value : NO_VALUE;
}

static struct place place_at(struct search *search, const char *function, uint64_t code_offset)
{
    int32_t number = value_at(search, go_u32_at(search->record, GO_FILES), code_offset);
    int32_t line = value_at(search, go_u32_at(search->record, GO_LINES), code_offset);
    uint64_t index = (uint64_t)go_u32_at(search->record, GO_UNIT) + (uint32_t)number;
    struct cursor entry = go_skip(search->table->units, index * sizeof(uint32_t));
    const char *file = go_text_at(search->table->files, cursor_u32(&entry));
    bool is_known = number >= 0 && line > 0 && !entry.failed && *file;
    return is_known ? (struct place){function, file, line} : (struct place){function, ""};
}

/* The number of the innermost inlined call that the code belongs to; negative if there is none. */
static int32_t call_at(struct search *search, uint64_t code_offset)
{
    if (go_u32_at(search->record, GO_LIST_COUNT) <= CALLS_LIST)
        return NO_VALUE;
    size_t field = search->table->format->record_size + CALLS_LIST * sizeof(uint32_t);
    return value_at(search, go_u32_at(search->record, field), code_offset);
}

/* Gives the name of the callee, or "", and the offset of code that has the line of the call. */
static const char *read_call(const struct search *search, uint32_t number, uint64_t *site)
{
    const struct go_format *format = search->table->format;
    struct cursor rest = go_skip(search->record, format->record_size - 1);
    uint8_t data_count = cursor_u8(&rest), bytes[LARGEST_CALL];
    uint64_t list_count = go_u32_at(search->record, GO_LIST_COUNT);
    cursor_take(&rest, (list_count + CALLS_DATA) * sizeof(uint32_t));
    uint64_t base = go_module_of(search->file)->function_data, offset = cursor_u32(&rest);
    uint64_t address = base + offset + (uint64_t)number * format->call_size;
    if (!base || data_count <= CALLS_DATA || rest.failed || offset == UINT32_MAX ||
        elf_file_peek(search->file, address, bytes, format->call_size) != format->call_size)
        return "";
    struct cursor call = cursor_over(bytes, format->call_size, rest.big_endian);
    *site = go_u32_at(call, format->call_site);
    return go_text_at(search->table->names, go_u32_at(call, format->call_name));
}

/* Innermost first. A call has a higher number than the one that it lies in. */
static bool list_places(struct go_lines *lines, struct search *search, const struct symbol *symbol,
                        uint64_t code_offset)
{
    for (int32_t inner = INT32_MAX, call; (call = call_at(search, code_offset)) >= 0;
         inner = call) {
        uint64_t site = 0;
        const char *callee = read_call(search, call, &site);
        if (!*callee || call >= inner || site >= symbol->end - symbol->start ||
            lines->places.count == DEEPEST_CALL)
            return false;
        vector_push(&lines->places, place_at(search, callee, code_offset));
        code_offset = site;
    }
    vector_push(&lines->places, place_at(search, symbol->name, code_offset));
    return search->bytes_left;
}

void go_lines_init(struct go_lines *lines, const struct elf_file *file)
{
    *lines = (struct go_lines){file, go_functions_read(file)};
}

size_t go_lines_locate(struct go_lines *lines, const struct symbol *symbol, uint64_t link_address,
                       const struct place **places)
{
    struct search search = {lines->file, &lines->table,
                            go_functions_record(&lines->table, symbol->start), MOST_BYTES_READ};
    lines->places.count = 0;
    if (search.record.failed || !list_places(lines, &search, symbol, link_address - symbol->start))
        return 0;
    struct place *outer = lines->places.items, *inner = vector_last(&lines->places);
    for (; outer < inner; outer++, inner--) {
        struct place moved = *outer;
        *outer = *inner;
        *inner = moved;
    }
    *places = lines->places.items;
    return lines->places.count;
}

void go_lines_deinit(struct go_lines *lines)
{
    vector_deinit(&lines->places);
}
