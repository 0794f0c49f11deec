/* Works out which calls of JavaScript functions a native frame runs.
 *
 * A frame points to its closure, but closures are young objects, which are moved and overwritten
 * within milliseconds. So optimized code is named by the code object that holds its address. Other
 * frames are named by their bytecode: a closure only suggests the function, and is believed if that
 * has this very bytecode. Names are cached by stamps, which are read anew for each batch of
 * samples. */
#pragma once

#include "runtime/v8/owners.h"

struct v8_named_call {
    const char *function, *file;
    uint32_t line;
};

/* The calls at one place in the code, the innermost first. */
struct v8_site {
    uint32_t first, count; /* among the namer's calls */
};

/* For one process. All of it may start zeroed. */
struct v8_namer {
    const struct arch *arch;
    struct v8_heap heap;
    struct buffer bytecode_sizes;
    struct v8_code_finder finder;
    struct v8_scripts scripts;
    struct v8_owners owners;

    /* These are emptied together when they have grown large. */
    ID_MAP(struct v8_site) sites;         /* by stamp and offset */
    ID_MAP(struct v8_sighting) sightings; /* by what a frame shows without the heap */
    VECTOR(struct v8_named_call) calls;
    struct string_pool texts;
};

/* The site lasts until the next call, and has no calls if the frame is no JavaScript function's.
 * False if it may be one, but cannot be named. */
bool v8_name_frame(struct v8_namer *namer, const struct native_stack *stack, size_t at,
                   struct v8_site *site);

void v8_namer_deinit(struct v8_namer *namer);
