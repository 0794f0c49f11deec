#include "repair/lookup.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "binary/debug/demangle.h"

enum { LONGEST_COMPARED = 128, COST_OF_EDIT = 8 };

/* The edits that make `wanted` a part of `name`, and then a little for the rest of the name. */
static size_t distance(const char *wanted, const char *name)
{
    size_t length = strnlen(wanted, LONGEST_COMPARED), edits[LONGEST_COMPARED + 1], fewest = length;
    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    size_t name_length = strnlen(name, LONGEST_COMPARED);
    for (size_t j = 0; j < name_length; j++) {
        for (size_t i = 1, diagonal = 0; i <= length; i++) {
            bool differs = tolower((unsigned char)wanted[i - 1]) != tolower((unsigned char)name[j]);
            size_t best = MIN(diagonal + differs, MIN(edits[i], edits[i - 1]) + 1);
            diagonal = edits[i];
            edits[i] = best;
        }
        fewest = MIN(fewest, edits[length]);
    }
    return 2 * fewest > length ? SIZE_MAX
                               : fewest * COST_OF_EDIT + MAX(name_length, length) - length;
}

static void offer(struct lookup *lookup, const char *name)
{
    struct lookup_near *nearest = lookup->nearest;
    size_t cost = distance(lookup->wanted, name), at = 0;
    for (; at < LOOKUP_NEAREST && nearest[at].name && nearest[at].distance <= cost; at++)
        if (strcmp(nearest[at].name, name) == 0)
            return;
    if (at == LOOKUP_NEAREST || cost == SIZE_MAX)
        return;
    free(nearest[LOOKUP_NEAREST - 1].name);
    memmove(&nearest[at + 1], &nearest[at], (LOOKUP_NEAREST - 1 - at) * sizeof *nearest);
    nearest[at] = (struct lookup_near){xstrdup(name), cost};
}

static void search_names(struct lookup *lookup, const struct code_file *input)
{
    VECTOR_EACH(symbol, &input->symbols.symbols) {
        if (symbol->traits & SYMBOL_DATA)
            continue;
        AUTO_FREE char *name = demangle(symbol->name);
        if (strcmp(name, lookup->wanted) == 0 || strcmp(symbol->name, lookup->wanted) == 0)
            vector_push(&lookup->found, symbol->start);
        else
            offer(lookup, name);
    }
    /* The table has only one name for each address. */
    struct symbol alias;
    if (!lookup->found.count &&
        (symbol_lookup(input->file, lookup->wanted, &alias) ||
         (input->debug && symbol_lookup(input->debug, lookup->wanted, &alias))))
        vector_push(&lookup->found, alias.start);
}

/* In an object file, each section counts from 0. */
static void search_address(struct lookup *lookup, const struct code_file *input, uint64_t address)
{
    if (!input->layout.is_object)
        vector_push(&lookup->found, address);
    VECTOR_EACH(section, &input->layout.sections)
        if (address < section->end - section->start)
            vector_push(&lookup->found, section->start + address);
}

static bool parse_address(const char *text, uint64_t *address)
{
    char *end;
    errno = 0;
    *address = strtoull(text, &end, 16);
    return strncasecmp(text, "0x", 2) == 0 && !errno && !*end;
}

void lookup_search(struct lookup *lookup, const struct code_file *input)
{
    const char *plus = strrchr(lookup->wanted, '+');
    uint64_t address;
    lookup->found.count = 0;
    if (!parse_address(plus ? plus + 1 : lookup->wanted, &address)) {
        search_names(lookup, input);
        return;
    }
    /* A library goes by several names, so FILE only has to tell the members of an archive apart. */
    AUTO_FREE char *own = xformat("%s%s", text_base_name(input->file->path), plus ? plus : "");
    if (!plus || !input->layout.is_object || strcmp(own, text_base_name(lookup->wanted)) == 0)
        search_address(lookup, input, address);
}

struct error *lookup_failure(const struct lookup *lookup, const char *path)
{
    uint64_t address;
    const char *plus = strrchr(lookup->wanted, '+');
    if (parse_address(plus ? plus + 1 : lookup->wanted, &address))
        return error_new("%s has no function at %s", path, lookup->wanted);
    if (!lookup->nearest[0].name)
        return error_advise(error_new("%s has no function '%s'", path, lookup->wanted),
                            "if it is stripped, give an address as 0xADDRESS");
    AUTO_FREE char *names = xstrdup(lookup->nearest[0].name);
    for (size_t i = 1; i < LOOKUP_NEAREST && lookup->nearest[i].name; i++) {
        AUTO_FREE char *earlier = names;
        names = xformat("%s, %s", earlier, lookup->nearest[i].name);
    }
    return error_advise(error_new("%s has no function '%s'", path, lookup->wanted),
                        "the nearest: %s", names);
}

void lookup_deinit(struct lookup *lookup)
{
    for (size_t i = 0; i < LOOKUP_NEAREST; i++)
        free(lookup->nearest[i].name);
    vector_deinit(&lookup->found);
}
