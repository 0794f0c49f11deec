#include "binary/kernel_symbols.h"

#include <ctype.h>

#include "base/hash.h"
#include "base/map.h"

enum { SMALLEST_PAGE = 4096 };

/* "ADDRESS TYPE NAME", and for a module "\t[MODULE]". */
struct line {
    uint64_t address;
    char type;
    const char *name, *module;
};

static bool parse_line(char *text, struct line *line)
{
    char *rest;
    line->address = strtoull(text, &rest, 16);
    if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return false;
    char *name = rest + 3, *end = name + strcspn(name, "\t\n");
    line->type = rest[1];
    line->name = name;
    line->module = *end == '\t' ? end + 1 : "";
    *end = '\0';
    return true;
}

/* The linker script's marks around the parts of the text have the type of a function. */
static bool is_function(const struct line *line)
{
    const char *text = line->name[0] == '_' ? strstr(line->name, "text") : NULL;
    bool is_mark = text && (strcmp(text, "text_start") == 0 || strcmp(text, "text_end") == 0 ||
                            (!text[4] && !strchr(line->name + 1, '_')));
    return strchr("tTwW", line->type) && !is_mark;
}

/* The list has no sizes, so a function ends at the next symbol. Only what is in the same module is
 * sure to follow without a gap, in which other code may be. */
static void cut_at_module_ends(struct symbol_table *table, const struct map *module_by_page)
{
    VECTOR_EACH(symbol, &table->symbols) {
        uint64_t page = symbol->start / SMALLEST_PAGE;
        if (map_get(module_by_page, page) != map_get(module_by_page, symbol->end / SMALLEST_PAGE) ||
            symbol->end == UINT64_MAX)
            symbol->end = MIN(symbol->end, (page + 1) * SMALLEST_PAGE);
    }
}

static void push(struct symbol_table *table, const struct line *line)
{
    struct symbol symbol = {line->address, UINT64_MAX, "", SYMBOL_UNSIZED | SYMBOL_DATA};
    if (is_function(line)) {
        symbol.name = arena_text(&table->names, line->name, strlen(line->name));
        symbol.traits = SYMBOL_UNSIZED | (isupper(line->type) ? SYMBOL_EXPORTED : 0);
    }
    vector_push(&table->symbols, symbol);
}

void kernel_symbols_read(struct symbol_table *table, const char *path, uint64_t lowest,
                         uint64_t highest)
{
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    AUTO_FREE char *text = NULL;
    AUTO(map_deinit) struct map module_by_page = {0};
    uint64_t text_start = UINT64_MAX;
    struct line line;
    for (size_t capacity = 0; stream && getline(&text, &capacity, stream) > 0;) {
        if (!parse_line(text, &line))
            continue;
        bool is_code = is_function(&line);
        if (is_code && !line.address)
            break; /* hidden */
        push(table, &line);
        if (*line.module)
            map_set(&module_by_page, line.address / SMALLEST_PAGE, hash_text(line.module) >> 33);
        else if (is_code)
            text_start = MIN(text_start, line.address);
        /* The kernel's own symbols come first, and in order. */
        if (!*line.module && text_start <= lowest && line.address > highest)
            break;
    }
    symbol_table_settle(table);
    cut_at_module_ends(table, &module_by_page);
}
