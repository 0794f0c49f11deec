#include "view/short_name.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "export/columns.h"

/* What starts a name, or follows a dot or `operator`, is no list of arguments. */
static char *without_arguments(const char *name)
{
    struct buffer bare = {0};
    const char *symbol = strstr(name, "operator");
    size_t depth = 0;
    for (const char *at = name; *at; at++) {
        bool is_literal = !depth && (at == name || at[-1] == '.' || (symbol && at > symbol));
        bool opens = *at == '<' && !is_literal, closes = *at == '>' && depth && at[-1] != '-';
        depth -= closes;
        if (!depth)
            buffer_bytes(&bare, at, 1);
        depth += opens;
    }
    buffer_string(&bare, "");
    return (char *)bare.bytes;
}

char *short_name(const char *name, size_t characters)
{
    if (columns_of(name) <= characters)
        return xstrdup(name);
    AUTO_FREE char *bare = without_arguments(name);
    const char *rest = bare;
    for (const char *next;
         columns_of(rest) + (rest > bare) > characters && (next = strstr(rest, "::"));)
        rest = next + strlen("::");
    /* Code without a symbol is told apart by its address. */
    const char *address = strstr(rest, "+0x");
    if (address && columns_of(rest) > characters)
        rest = address + strlen("+0x");
    bool marks_loss = rest > bare && columns_of(rest) < characters;
    return xformat("%s%s", marks_loss ? "…" : "", rest);
}
