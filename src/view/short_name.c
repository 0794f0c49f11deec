#include "view/short_name.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "export/columns.h"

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
static char *shorten_file(const char *name, const char *digits, size_t columns)
{
    if (columns <= strlen(digits))
        return xstrdup(digits);
    size_t size = columns_size(name, columns - strlen(digits) - 1);
    return xformat("%.*s…%s", (int)size, name, digits);
}

char *short_name(const char *name, size_t columns)
{
    if (columns_of(name) <= columns)
        return xstrdup(name);
    const char *address = strstr(name, "+0x");
    if (address)
        return shorten_file(name, address + strlen("+0x"), columns);
    AUTO_FREE char *bare = columns_without_arguments(name);
    const char *rest = bare;
    while (rest[columns_size(rest, columns - (rest > bare && columns))] && inner_name(rest))
        rest = inner_name(rest);
    bool marks_loss = rest > bare && columns_of(rest) < columns;
    return xformat("%s%s", marks_loss ? "…" : "", rest);
}
