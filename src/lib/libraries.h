/* The libraries that may come and go. Each walk asks the loader about each one that it enters, and
 * checks its build ID: another library can get the very same addresses. What cannot be shown to be
 * the same gets a new image number, which no cached rule has. Safe in a signal handler. */
#pragma once

#include "lib/permanent.h"

enum { MAX_LIBRARIES = 64, LIBRARY_ID_SIZE = 16 };

struct library {
    struct code_region region;
    uint64_t checked_in_walk;
    const void *eh_frame_header;
    const uint8_t *id_place; /* NULL if it has no build ID in its first page */
    uint8_t id[LIBRARY_ID_SIZE];
};

/* For one walk at a time. A zeroed set is empty. */
struct libraries {
    uint64_t walk_number;
    uint64_t added_count; /* how many took a new place in `known` */
    uint32_t image_count; /* how many got an image number */
    struct library *latest;
    struct library known[MAX_LIBRARIES];
    struct loaded_object objects[MAX_LIBRARIES];
};

/* Clears the cache if image numbers are running out. */
void libraries_begin_walk(struct libraries *libraries, struct rule_cache *cache);

/* NULL if no library has the address. */
const struct code_region *libraries_find(struct libraries *libraries, uint64_t address);

/* The object of the region that was found last. */
const struct loaded_object *libraries_latest(const struct libraries *libraries);
