/* Lays out printable UTF-8 in a fixed-width font, where a character takes up to two columns. */
#pragma once

#include <stdio.h>

size_t columns_of(const char *text);

/* The bytes of as many characters from the start as fit. */
size_t columns_size(const char *text, size_t columns);

/* As much of the text's end as fits. */
const char *columns_last(const char *text, size_t columns);

/* With an ellipsis for each list of template arguments. The caller frees it. */
char *columns_without_arguments(const char *name);

/* A copy of at most `columns`, with ellipses if need be: first in template arguments, then for the
 * middle, since both ends of a qualified name matter. The caller frees it. */
char *columns_shorten(const char *text, size_t columns);

/* Writes a paragraph that starts at column `indent`, where the stream is, and ends its line. */
void columns_wrap(FILE *stream, const char *text, size_t indent, size_t width);
