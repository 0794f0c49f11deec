/* Finds the code that a perf.data saw, and never other code that has taken its place. */
#pragma once

#include "import/perf/kernel.h"
#include "target/system.h"

struct perf_archive {
    struct system system;
    struct perf_header *header;
    struct perf_kernel kernel;
    uint64_t started_unix_ns; /* as far as the times of the file tell */
    uint64_t ended_unix_ns;   /* likewise; 0 for a pipe, where it may be going on */
    bool has_inode_match;     /* a file without a build ID was taken */
    bool has_seen_kernel;
};

/* The header must outlive the archive, which must not move. */
void perf_archive_init(struct perf_archive *archive, struct perf_header *header,
                       const struct arch *arch, const struct intake *intake);

void perf_archive_deinit(struct perf_archive *archive);

/* Takes a mapping of the kernel or of a module. */
void perf_archive_map_kernel(struct perf_archive *archive, const struct mapping *mapping);
