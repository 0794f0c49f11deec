#include "binary/names/kernel_symbols.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/map.h"
#include "binary/names/running_kernel.h"

enum { SMALLEST_PAGE = 4096 };

/* Each line is "ADDRESS TYPE NAME", and for a module "\t[MODULE]". The kernel's own come first, and
 * in order. */
struct reader {
    struct symbol_table *table;
    struct map module_by_page;
    const uint64_t *wanted, *wanted_end; /* those that no line has passed yet */
    bool wants_all;
    uint64_t address;      /* of the last line */
    struct buffer pending; /* "TYPE NAME" of each line with that address */
    bool ends_wanted;      /* those lines say where a wanted function ends */
};

/* The linker script's marks around the parts of the text have the type of a function. */
static bool is_function(char type, const char *name)
{
    const char *text = name[0] == '_' ? strstr(name, "text") : NULL;
    bool is_mark = text && (strcmp(text, "text_start") == 0 || strcmp(text, "text_end") == 0 ||
                            (!text[4] && !strchr(name + 1, '_')));
    return strchr("tTwW", type) && !is_mark;
}

static void push_pending(struct reader *reader)
{
    for (size_t at = 0; at < reader->pending.size;) {
        const char *line = (const char *)reader->pending.bytes + at;
        const char *name = arena_text(&reader->table->names, line + 2, strcspn(line + 2, "\t\n"));
        uint32_t traits = !is_function(line[0], name) ? SYMBOL_DATA
                          : isupper((uint8_t)line[0]) ? SYMBOL_EXPORTED
                                                      : 0;
        vector_push(&reader->table->symbols,
                    (struct symbol){reader->address, UINT64_MAX, name, traits | SYMBOL_UNSIZED});
        at += strlen(line) + 1;
    }
    reader->pending.size = 0;
}

/* strtoull would take longer than all else that is done with a line. */
static const char *parse_address(const char *text, uint64_t *address)
{
    uint64_t value = 0;
    for (; *text >= '0'; text++)
        value = value << 4 | (*text <= '9' ? *text - '0' : *text - 'a' + 10);
    *address = value;
    return text;
}

/* Keeps the symbols at the last address only if a wanted one comes before the next. */
static void advance(struct reader *reader, uint64_t address)
{
    bool is_wanted = reader->wants_all;
    for (; !reader->wants_all && reader->wanted != reader->wanted_end && *reader->wanted < address;
         reader->wanted++) {
        is_wanted = true;
        reader->wants_all = !reader->address; /* it is below the kernel, where modules may be */
    }
    if (is_wanted || reader->ends_wanted)
        push_pending(reader);
    reader->ends_wanted = is_wanted;
    reader->pending.size = 0;
    reader->address = address;
}

/* Returns whether to read on. */
static bool read_line(struct reader *reader, const char *line)
{
    uint64_t address;
    const char *rest = parse_address(line, &address), *module = strchr(rest, '\t');
    if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return true;
    if (!address)
        return !strchr("tT", rest[1]); /* no code is at 0: addresses are hidden */
    if (module) {
        reader->wants_all = true;
        map_set(&reader->module_by_page, address / SMALLEST_PAGE, hash_text(module) >> 33);
    }
    if (address != reader->address)
        advance(reader, address);
    buffer_string(&reader->pending, rest + 1);
    return reader->wants_all || reader->wanted != reader->wanted_end;
}

/* The list has no sizes, so a function ends at the next symbol. But only one of the same module is
 * sure to follow without a gap, in which there may be other code. */
static void cut_at_module_ends(const struct reader *reader)
{
    VECTOR_EACH(symbol, &reader->table->symbols) {
        uint64_t page = symbol->start / SMALLEST_PAGE;
        if (symbol->end == UINT64_MAX ||
            map_get(&reader->module_by_page, page) !=
                map_get(&reader->module_by_page, symbol->end / SMALLEST_PAGE))
            symbol->end = MIN(symbol->end, (page + 1) * SMALLEST_PAGE);
    }
}

/* Returns whether it had all that is wanted before the end. */
static bool read_list(struct symbol_table *table, FILE *stream, const uint64_t *wanted,
                      size_t wanted_count)
{
    struct reader reader = {.table = table, .wanted = wanted, .wants_all = !wanted_count};
    reader.wanted_end = wanted_count ? wanted + wanted_count : wanted;
    AUTO_FREE char *line = NULL;
    bool wants_more = true;
    for (size_t capacity = 0; wants_more && stream && getline(&line, &capacity, stream) > 0;)
        wants_more = read_line(&reader, line);
    push_pending(&reader);
    symbol_table_settle(table);
    cut_at_module_ends(&reader);
    map_deinit(&reader.module_by_page);
    buffer_deinit(&reader.pending);
    return !wants_more;
}

/* Returns the same. */
static bool read_copy(struct symbol_table *table, const uint64_t *wanted, size_t wanted_count)
{
    AUTO(buffer_deinit) struct buffer excerpt = {0};
    running_kernel_excerpt(wanted, wanted_count, &excerpt);
    AUTO_FCLOSE FILE *stream = excerpt.size ? fmemopen(excerpt.bytes, excerpt.size, "r") : NULL;
    return read_list(table, stream, wanted, wanted_count);
}

bool kernel_symbols_read(struct symbol_table *table, const char *path, const uint64_t *wanted,
                         size_t wanted_count)
{
    if (wanted_count && strcmp(path, RUNNING_KERNEL_LIST) == 0) {
        if (read_copy(table, wanted, wanted_count))
            return false;
        symbol_table_deinit(table);
    }
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    read_list(table, stream, wanted, wanted_count);
    return true;
}
