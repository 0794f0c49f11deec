/* A file or a pipe, read from front to back through a buffer. If it is gzipped, it is
 * decompressed on the way. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "import/gunzip.h"

struct input_file {
    const char *name; /* for messages */
    int fd;
    bool is_file;    /* and so can be read anywhere */
    uint64_t offset; /* of the next byte */
    struct buffer ahead;
    size_t used;           /* of those bytes */
    struct gunzip *gunzip; /* or NULL; all of the above is then of what it gives */
    struct buffer packed;
    struct cursor pending; /* the part of those that it has not used */
};

/* "-" is standard input. Initializes the input, also on failure. */
MUST_CHECK struct error *input_file_open(struct input_file *input, const char *path);

void input_file_deinit(struct input_file *input);

/* Gives the next `size` bytes, or as many as there are, until the next call. They stay unread. */
MUST_CHECK struct error *input_file_peek(struct input_file *input, size_t size,
                                         struct cursor *bytes);

/* May pass the end. */
MUST_CHECK struct error *input_file_skip(struct input_file *input, uint64_t size);

/* Replaces the buffer's contents with a part of a file. False if the file ends before it does. */
bool input_file_read_at(const struct input_file *input, uint64_t offset, size_t size,
                        struct buffer *part);
