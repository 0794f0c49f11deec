/* The names of the kernel that a perf.data saw: from the running one if that is the same build, or
 * from the copy of its list that perf keeps. */
#pragma once

#include "import/perf/header.h"
#include "target/event.h"

/* Zeroed, it names nothing. The owner frees the list. */
struct perf_kernel {
    char *list;          /* the path of its symbols, or NULL */
    uint64_t start, end; /* of the recorded addresses that the list can name */
    uint64_t shift;      /* the list's addresses less those */
};

/* The build ID of the running kernel, or "". */
void perf_kernel_running_id(char text[PERF_BUILD_ID_TEXT_SIZE]);

/* Tries a list for the kernel whose text has that mapping, and takes the path. Modules and
 * generated code lie elsewhere after each boot, so they are named only if there was none since. */
void perf_kernel_try(struct perf_kernel *kernel, char *list, const struct mapping *text,
                     bool is_this_boot);

/* The address in the list. One that the list cannot name is put where nothing has a name. */
uint64_t perf_kernel_address(const struct perf_kernel *kernel, uint64_t recorded);
