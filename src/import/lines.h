/* The lines of a text, however it was saved: in UTF-8, or in UTF-16 with a byte-order mark, and
 * with the line ends of any system. Only the line in hand is in memory. */
#pragma once

#include <iconv.h>

#include "base/budget.h"
#include "import/input_file.h"

#define LINES_BLANKS " \t\f\v"

struct lines {
    size_t number; /* of the line in hand, from 1 */
    struct input_file *input;
    struct budget *budget;
    bool is_utf16;
    iconv_t converter;  /* only then */
    struct buffer text; /* UTF-8, with a zero past its size */
    size_t used;        /* of those bytes */
    char ending;        /* the first byte of the last line's end */
    bool is_drained;    /* the input has no more */
};

/* Fails if the input does not start as text does. Initializes the lines, also on failure. */
MUST_CHECK struct error *lines_open(struct lines *lines, struct input_file *input,
                                    struct budget *budget);

void lines_deinit(struct lines *lines);

/* Gives a line without its end, or NULL after the last. The caller may change it, and it lasts
 * until the next call. */
MUST_CHECK struct error *lines_next(struct lines *lines, char **line);

/* Before the first line is taken: the start of the text, which may end within a line. */
const char *lines_ahead(const struct lines *lines);

/* Cuts off the blanks at the end, and points past those at the start. */
char *lines_trimmed(char *text);
