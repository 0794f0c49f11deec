/* A file that is written whole or not at all: what it replaces stays until the new one is done.
 * Until then the new one has no name, so nothing is left of it however backstay ends. On a file
 * system that cannot do that, such as NFS, it has a hidden name, which a kill leaves behind. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

/* As a mode, this also holds for a file that replaces another. */
#define OUTPUT_PRIVATE 0600

struct output {
    FILE *stream;
    char *path;
    char *target; /* the path after symbolic links, which stay */
    /* The name from which the new file is moved into place. NULL once it is there, and for a
     * stream. */
    char *temporary;
    bool is_named; /* the new file has that name already */
};

/* NULL and "-" are standard output. `mode` is for a new file, before the umask. Initializes
 * the output, also on failure. */
MUST_CHECK struct error *output_open(struct output *output, const char *path, mode_t mode);

/* Reports any failed write, and otherwise puts the file in place. */
MUST_CHECK struct error *output_commit(struct output *output);

/* Discards whatever was not committed. Accepts a zeroed output. */
void output_deinit(struct output *output);

/* Opens a private file without a name, in the folder of the path, to write and to read. */
MUST_CHECK struct error *output_open_scratch(const char *path, FILE **stream);

/* Whether the path is written straight to, and not replaced: a device, a FIFO, or a descriptor
 * such as /dev/stdout, whatever that is open to. */
bool output_is_stream(const char *path);

/* The path of the file that would be replaced or made. The caller frees it. */
char *output_target(const char *path);

struct descriptor_path {
    char text[sizeof "/proc/self/fd/2147483647"];
};

struct descriptor_path output_descriptor_path(int fd);

/* Whether writing to the path would replace the file that `other` names. */
bool output_would_replace(const char *path, const char *other);
