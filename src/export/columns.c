#include "export/columns.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t columns_in(const char *text, size_t size)
{
    size_t columns = 0;
    for (size_t i = 0; i < size; i++)
        columns += !continues_character(text[i]);
    return columns;
}

size_t columns_of(const char *text)
{
    return columns_in(text, strlen(text));
}

size_t columns_size(const char *text, size_t columns)
{
    size_t size = 0;
    while (text[size] && (continues_character(text[size]) || columns--))
        size++;
    return size;
}

char *columns_shorten(const char *text, size_t columns)
{
    size_t length = columns_of(text);
    if (length <= columns)
        return xstrdup(text);
    size_t head = columns / 2, tail = columns ? columns - head - 1 : 0;
    return xformat("%.*s…%s", (int)columns_size(text, head), text,
                   text + columns_size(text, length - tail));
}

void columns_wrap(FILE *stream, const char *text, size_t indent, size_t width)
{
    for (size_t column = indent; *text; text += strspn(text, " ")) {
        size_t size = strcspn(text, " "), columns = columns_in(text, size);
        if (column > indent && column + 1 + columns > width) {
            fprintf(stream, "\n%*s", (int)indent, "");
            column = indent;
        }
        fprintf(stream, "%s%.*s", column > indent ? " " : "", (int)size, text);
        column += (column > indent) + columns;
        text += size;
    }
    fputc('\n', stream);
}
