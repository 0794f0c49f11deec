/* What the program has mapped, and which functions lie there. All of it needs the engine's lock.
 * A change voids the translations that it touches. */
#pragma once

#include "count/engine/cache.h"

struct region {
    uint64_t start, end;
    int protection;
    bool is_shared;
    uint64_t inode; /* 0 without a file */

    /* Known once code has run there. */
    bool has_run;
    uint32_t image;
    uint64_t load_bias;
    uint32_t first_function, function_count;
};

/* Replaces whatever it overlaps. */
void regions_add(struct region region);
void regions_remove(uint64_t start, uint64_t end);
void regions_protect(uint64_t start, uint64_t end, int protection);

/* The contents of the range may have been replaced. */
void regions_touch(uint64_t start, uint64_t end);

/* The region that holds the address, or else the next; NULL if there is none. It lasts until the
 * next change. */
const struct region *regions_from(uint64_t address);

/* The highest free range of that size between the two addresses; 0 if there is none. */
uint64_t regions_find_room(uint64_t size, uint64_t floor, uint64_t ceiling);

/* What a block at some address may be made of. */
struct code_view {
    uint64_t start, end;   /* of the executable memory around it */
    uint64_t function_end; /* or that of the region */
    uint32_t image;
    uint64_t load_bias;
    struct destination destination;
    bool may_change; /* without a system call */
};

/* False if no code can run at the address. It may ask backstay, and wait. */
bool regions_view(struct thread *thread, uint64_t address, struct code_view *view);
