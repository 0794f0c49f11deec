/* Finds the code that a perf.data saw, and never other code that has taken its place. */
#pragma once

#include "import/perf/header.h"
#include "target/event.h"
#include "target/system.h"

/* The names of the kernel that a perf.data saw: from the running one if that is the same build, or
 * from the copy of its list that perf keeps.
 * Zeroed, it names nothing. The owner frees the list. */
struct perf_kernel {
    char *list;          /* the path of its symbols, or NULL */
    uint64_t start, end; /* of the recorded addresses that the list can name */
    uint64_t shift;      /* the list's addresses less those */
};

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
                       const struct arch *arch, const struct input_file *input);

void perf_archive_deinit(struct perf_archive *archive);

/* Takes a mapping of the kernel or of a module. */
void perf_archive_map_kernel(struct perf_archive *archive, const struct mapping *mapping);

/* The address in the list. One that the list cannot name is put where nothing has a name. */
uint64_t perf_kernel_address(const struct perf_kernel *kernel, uint64_t recorded);
