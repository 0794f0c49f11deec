/* Leads the programs that this process starts to an agent, and to memory shared with it. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct preload {
    void *memory;
    size_t size;
    int memory_fd, library_fd;
};

/* Among the libraries that the user preloads. */
enum preload_place { PRELOAD_LAST, PRELOAD_FIRST };

#define PRELOAD_NONE ((struct preload){.memory_fd = -1, .library_fd = -1})

/* The path of the part of backstay with that file name. The caller frees it. */
MUST_CHECK struct error *preload_find(const char *library, char **path);

/* The same for an agent, which this system's programs must be able to load. */
MUST_CHECK struct error *preload_find_agent(const char *library, char **path);

/* Makes `size` zeroed bytes, which cost nothing until they are touched, and changes this process's
 * environment so that programs load the library and find the memory in `variable`. */
MUST_CHECK struct error *preload_init(struct preload *preload, const char *library,
                                      enum preload_place place, const char *variable, size_t size);

/* Only makes the memory. */
MUST_CHECK struct error *preload_share(struct preload *preload, const char *name, size_t size);

/* Accepts PRELOAD_NONE. */
void preload_deinit(struct preload *preload);
