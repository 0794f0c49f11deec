/* Lays out printable UTF-8 in a fixed-width font, at one column for each character. */
#pragma once

#include <stdio.h>

size_t columns_of(const char *text);

/* The bytes that the first `columns` of the text take. */
size_t columns_size(const char *text, size_t columns);

/* A copy of at most `columns`, with ellipses if need be: first in template arguments, then for the
 * middle, since both ends of a qualified name matter. The caller frees it. */
char *columns_shorten(const char *text, size_t columns);

/* Writes a paragraph that starts at column `indent`, where the stream is, and ends its line. */
void columns_wrap(FILE *stream, const char *text, size_t indent, size_t width);
