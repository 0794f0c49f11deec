/* Symbols, paths and arguments are any bytes at all. These make them safe to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text_character {
    wchar_t code;
    uint8_t size;    /* in bytes */
    uint8_t columns; /* in a fixed-width font: 0, 1 or 2 */
    bool is_printable;
};

/* The first of a text in UTF-8. A byte that starts no printable one is given as U+FFFD. */
struct text_character text_character_at(const char *text);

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
