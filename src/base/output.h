/* A file that is written whole or not at all: what it replaces stays until the new one is done.
 * Until then the new one has no name, so nothing is left of it however backstay ends. On a file
 * system that cannot do that, such as NFS, it has a hidden name, which a kill leaves behind. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

struct output {
    FILE *stream;
    char *path;
    /* The name from which the new file is moved into place. NULL once it is there, and when writing
     * straight to a device, a pipe or standard output. */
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

/* Whether writing to the path would replace the file that `other` names. */
bool output_would_replace(const char *path, const char *other);
