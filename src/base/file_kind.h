/* Tells by its first bytes what a file is, before an output replaces it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct file_kind {
    const char *noun; /* such as "profile" */
    const char *magic;
    size_t magic_size;
    const char *mark;       /* a text that soon follows a magic that others have too; or NULL */
    bool keeps_old;         /* one that is replaced stays as PATH.old */
    const char *usual_name; /* or NULL */
};

#define FILE_MAGIC(text) text, sizeof(text) - 1

struct file_start {
    size_t size;
    char bytes[2048];
};

/* It is empty where an output would replace nothing: there is no file, or it is a stream. */
MUST_CHECK struct error *file_start_read(struct file_start *start, const char *path);

/* A file that was cut short within the magic counts too, but not an empty one. */
bool file_start_is(const struct file_start *start, const struct file_kind *kind);

/* For a file that cannot be read, as after a run under sudo: whether it is private, and has the
 * kind's usual name or that of its old copy. */
bool file_kind_is_likely(const struct file_kind *kind, const char *path);

/* Fails if an output at the path would replace a file of that kind. */
MUST_CHECK struct error *file_kind_protect(const struct file_kind *kind, const char *path);
