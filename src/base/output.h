/* A file that is written whole or not at all: what it replaces stays until the new one is done. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

struct output {
    FILE *stream;
    char *path;
    char *temporary; /* NULL when writing straight to a device, a pipe or standard output */
};

/* NULL and "-" are standard output. `mode` is for a new file, before the umask. */
MUST_CHECK struct error *output_open(struct output *output, const char *path, mode_t mode);

/* Reports any failed write, and otherwise puts the file in place. */
MUST_CHECK struct error *output_commit(struct output *output);

/* Discards whatever was not committed. Accepts a zeroed output. */
void output_deinit(struct output *output);

/* Whether writing to the path would replace the file that `other` names. */
bool output_would_replace(const char *path, const char *other);
