/* Symbols, paths and arguments are any bytes at all. These make them safe to show. */
#pragma once

#include <stdint.h>

/* A copy that is valid UTF-8 without control characters: white space such as a line break becomes a
 * space, and anything else that could steer a terminal becomes U+FFFD. The caller frees it. */
char *text_printable(const char *text);

/* The word as a shell would need it typed, quoted only if it must be. The caller frees it. */
char *text_shell_quoted(const char *word);

/* What follows the path's last slash. */
const char *text_base_name(const char *path);

/* The ending of a regular noun for so many things. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
