/* Finds the binaries and source files that a profile names, and makes sure that they are the ones
 * that were recorded. docs/internals/report-rules.md gives the rules. */
#pragma once

#include "binary/binary.h"
#include "binary/debug/source_sums.h"
#include "profile/profile.h"

/* Zeroed, it looks only where the files were. */
struct originals_options {
    VECTOR(const char *) maps;         /* each is FROM=TO: look under TO for what was under FROM */
    VECTOR(const char *) source_roots; /* folders in which to look for relative paths */
    bool ignores_times; /* take a file against which only its modification time speaks */
};

/* The binary must be of the ELF kind. The error says why no file will do. */
MUST_CHECK struct error *originals_open_binary(const struct profile *profile, uint32_t binary,
                                               const struct originals_options *options,
                                               struct binary **opened);

/* What is known of a source file as it was compiled or run. */
struct source_evidence {
    const struct source_sums *sums;
    uint64_t digest;           /* from the recording, or 0 */
    uint64_t built_unix_ns;    /* no later than this; 0 if nothing tells */
    const char *recorded_path; /* where the recorder found it, or NULL */
    enum language language;    /* if a runtime ran it */
};

struct source_file {
    char *path;     /* where it was found */
    bool is_proven; /* by its contents, and not just by its time */
    struct buffer contents;
    VECTOR(uint32_t) line_starts;
};

/* Leaves the file zeroed on failure. */
MUST_CHECK struct error *originals_open_source(const char *path,
                                               const struct source_evidence *evidence,
                                               const struct originals_options *options,
                                               struct source_file *file);

/* Counted from 1. It is printable, with tabs expanded and without its end. The caller frees it. */
char *source_file_line(const struct source_file *file, uint32_t number);

void source_file_deinit(struct source_file *file);
