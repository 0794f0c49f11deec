/* Turns another tool's file into a profile: a perf.data, the text of `perf script`, pprof's or
 * Callgrind's format, or folded stacks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "profile/metric.h"

struct import_options {
    const char *path; /* "-" is standard input */
    const char *profile_path;
    /* Gets each of the profile's notes that tells of a loss. */
    void (*warn)(const char *text);
};

struct import_result {
    uint64_t samples, whole_samples;
    bool has_walked; /* any stack; if not, they were all taken as they are */
    uint64_t lost_samples;
    /* The default metric, if it is not a sampled one; or else "". */
    char metric[64];
    enum metric_unit unit;
    uint64_t total;
};

/* Tells the kind of file by its contents. On failure, no file has been touched. */
MUST_CHECK struct error *import_run(const struct import_options *options,
                                    struct import_result *result);
