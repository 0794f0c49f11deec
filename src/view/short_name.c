#include "view/short_name.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "export/columns.h"

/* What starts a name, or follows a dot or `operator`, is no list of arguments. */
static char *without_arguments(const char *name)
{
    struct buffer bare = {0};
    const char *symbol_end = name;
    size_t depth = 0;
    for (const char *at = name; *at; at++) {
        if (!depth && strncmp(at, "operator", strlen("operator")) == 0)
            symbol_end = at + strlen("operator") + strspn(at + strlen("operator"), "<>=-");
        bool is_literal = !depth && (at == name || at[-1] == '.' || at < symbol_end);
        bool opens = *at == '<' && !is_literal, closes = *at == '>' && depth && at[-1] != '-';
        depth -= closes;
        if (!depth)
            buffer_bytes(&bare, at, 1);
        depth += opens;
    }
    buffer_string(&bare, "");
    return (char *)bare.bytes;
}

/* What follows the outermost scope, or NULL. A dot may also start the suffix of a file. */
static const char *inner_name(const char *name)
{
    enum { LEAST_AFTER_DOT = 5 };
    const char *colons = strstr(name, "::"), *dot = strchr(name, '.');
    if (colons)
        return colons + strlen("::");
    return dot && strlen(dot + 1) >= LEAST_AFTER_DOT && !strpbrk(name, " [") ? dot + 1 : NULL;
}

/* Code without a symbol is told apart by its address. */
static char *shorten_file(const char *name, const char *digits, size_t characters)
{
    if (characters <= strlen(digits))
        return xstrdup(digits);
    size_t size = columns_size(name, characters - strlen(digits) - 1);
    return xformat("%.*s…%s", (int)size, name, digits);
}

char *short_name(const char *name, size_t characters)
{
    if (columns_of(name) <= characters)
        return xstrdup(name);
    const char *address = strstr(name, "+0x");
    if (address)
        return shorten_file(name, address + strlen("+0x"), characters);
    AUTO_FREE char *bare = without_arguments(name);
    const char *rest = bare;
    while (rest[columns_size(rest, characters - (rest > bare && characters))] && inner_name(rest))
        rest = inner_name(rest);
    bool marks_loss = rest > bare && columns_of(rest) < characters;
    return xformat("%s%s", marks_loss ? "…" : "", rest);
}
