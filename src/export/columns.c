#include "export/columns.h"

#include <stdbool.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

static size_t columns_in(const char *text, size_t size)
{
    size_t columns = 0;
    for (const char *end = text + size; text < end;) {
        struct text_character character = text_character_at(text);
        columns += character.columns;
        text += character.size;
    }
    return columns;
}

size_t columns_of(const char *text)
{
    return columns_in(text, strlen(text));
}

size_t columns_size(const char *text, size_t columns)
{
    size_t size = 0;
    while (text[size]) {
        struct text_character character = text_character_at(text + size);
        if (character.columns > columns)
            break;
        columns -= character.columns;
        size += character.size;
    }
    return size;
}

const char *columns_last(const char *text, size_t columns)
{
    size_t length = columns_of(text);
    if (length <= columns)
        return text;
    const char *last = text + columns_size(text, length - columns);
    return columns_of(last) <= columns ? last : text + columns_size(text, length - columns + 1);
}

/* The next angle bracket that is no part of an operator's name or of an arrow, or the end. */
static const char *next_bracket(const char *at)
{
    for (; *at && !strchr("<>", *at); at++) {
        if (strncmp(at, "operator", strlen("operator")) == 0)
            at += strlen("operator") + strspn(at + strlen("operator"), "<>=-") - 1;
        else if (strncmp(at, "->", strlen("->")) == 0)
            at++;
    }
    return at;
}

/* Cuts each outermost list of template arguments to `kept` columns and an ellipsis, and counts
 * them. A name that starts with a bracket is Rust's, and that one is no list; nor is one after a
 * dot, as in Python's f.<locals>.g. */
static char *cut_arguments(const char *text, size_t kept, size_t *list_count)
{
    struct buffer cut = {0};
    const char *copied = text, *list = NULL;
    size_t depth = 0;
    *list_count = 0;
    for (const char *at = text + (*text == '<'); *(at = next_bracket(at)); at++) {
        if (*at == '<' && at[-1] != '.' && depth++ == 0)
            list = at + 1;
        if (*at != '>' || !depth || --depth || columns_in(list, at - list) <= kept + 1)
            continue;
        buffer_bytes(&cut, copied, list + columns_size(list, kept) - copied);
        buffer_bytes(&cut, "…", strlen("…"));
        copied = at;
        ++*list_count;
    }
    buffer_string(&cut, copied);
    return (char *)cut.bytes;
}

char *columns_without_arguments(const char *name)
{
    return cut_arguments(name, 0, &(size_t){0});
}

static char *cut_middle(const char *text, size_t columns)
{
    if (columns_of(text) <= columns)
        return xstrdup(text);
    size_t head = columns / 2, tail = columns ? columns - head - 1 : 0;
    return xformat("%.*s…%s", (int)columns_size(text, head), text, columns_last(text, tail));
}

char *columns_shorten(const char *text, size_t columns)
{
    if (columns_of(text) <= columns)
        return xstrdup(text);
    size_t list_count;
    AUTO_FREE char *bare = cut_arguments(text, 0, &list_count);
    if (!list_count || columns_of(bare) >= columns)
        return cut_middle(bare, columns);
    return cut_arguments(text, (columns - columns_of(bare)) / list_count, &list_count);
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
