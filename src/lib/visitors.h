/* The libraries that may come and go. Each walk asks the loader about each one that it enters, and
 * checks its build ID: another library can get the very same addresses. What cannot be shown to be
 * the same gets a new image number, which no cached rule has. Safe in a signal handler. */
#pragma once

#include "lib/residents.h"

enum { MAX_VISITORS = 64, VISITOR_ID_SIZE = 16 };

struct visitor {
    struct code_region region;
    uint64_t checked_in_walk;
    const void *eh_frame_header;
    const uint8_t *id_place; /* NULL if it has no build ID in its first page */
    uint8_t id[VISITOR_ID_SIZE];
};

/* For one walk at a time. A zeroed set is empty. */
struct visitors {
    uint64_t walk_number;
    uint64_t admitted; /* how many took a new place in `known` */
    uint32_t arrivals; /* how many got an image number */
    struct visitor *latest;
    struct visitor known[MAX_VISITORS];
    struct loaded_object objects[MAX_VISITORS];
};

/* Clears the cache if image numbers are running out. */
void visitors_begin_walk(struct visitors *visitors, struct rule_cache *cache);

/* NULL if no library has the address. */
const struct code_region *visitors_find(struct visitors *visitors, uint64_t address);

/* The object of the region that was found last. */
const struct loaded_object *visitors_latest(const struct visitors *visitors);
