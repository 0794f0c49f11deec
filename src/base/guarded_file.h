/* A private output that is open while another program runs. That program may delete, replace or
 * truncate the file, and the reader of a stream may stall. So everything goes first to a nameless
 * copy, from which the file is written again in the end if need be. */
#pragma once

#include "base/claim.h"
#include "base/output.h"

struct guarded_file {
    const char *path;
    const struct file_kind *kind;
    FILE *copy; /* write here */
    struct output output;
    off_t passed_size; /* how much of the copy the output has */
    /* The path from the root, since the working directory may be removed. NULL for a stream. */
    char *full_path;
    struct claim claim; /* of nothing, for a stream */
};

/* Claims the path, which must outlive the file, or waits for the reader of a FIFO. The file starts
 * zeroed, and is released also after a failure. */
MUST_CHECK struct error *guarded_file_open(struct guarded_file *file, const char *path,
                                           const struct file_kind *kind);

/* Passes on what was written; to a stream, only as much as it takes within a moment. */
MUST_CHECK struct error *guarded_file_flush(struct guarded_file *file);

/* Gives the file its name, unless the program has got there first. Writing goes on, also after a
 * failure: guarded_file_finish tries again, and reports it. */
void guarded_file_publish(struct guarded_file *file);

/* On success, the path has all that was written, and nothing else. May be called again. */
MUST_CHECK struct error *guarded_file_finish(struct guarded_file *file);

/* For when that has failed: saves the copy under a new name, and adds that name to the error. */
MUST_CHECK struct error *guarded_file_rescue(struct guarded_file *file, struct error *error);

void guarded_file_deinit(struct guarded_file *file);
