/* Finds the functions that a user means, and else the names that come closest. */
#pragma once

#include "repair/code_file.h"

enum { LOOKUP_NEAREST = 3 };

/* Zeroed but for `wanted`, it is ready. */
struct lookup {
    const char *wanted;     /* a name, mangled or not; 0xADDRESS; or FILE+0xADDRESS */
    VECTOR(uint64_t) found; /* link-time addresses in the last file */
    struct lookup_near {
        char *name;
        size_t distance;
    } nearest[LOOKUP_NEAREST]; /* of all files so far; the best first, and NULL past the last */
};

void lookup_search(struct lookup *lookup, const struct code_file *input);

/* Says that the file has no such function, and which names it has instead. */
MUST_CHECK struct error *lookup_failure(const struct lookup *lookup, const char *path);

void lookup_deinit(struct lookup *lookup);
