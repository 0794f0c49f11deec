/* The places from which the functions of a trace were called. A zeroed table is empty. */
#pragma once

#include "profile/profile.h"

#define SITE_NONE 0

/* Its strings are printable. */
struct site {
    /* "main.c:12" or "main+0x1c"; outside the traced caller, such as "msort.c:64 in msort" */
    const char *text;
    const char *file;  /* its whole path, or "" */
    uint32_t line;     /* or 0 */
    bool is_in_caller; /* and not in a function between the two that is not traced */
};

struct sites {
    VECTOR(struct site) all; /* by number, less one */
    struct map by_frames, by_text;
    struct string_pool strings;
};

/* The number of the node's site, or SITE_NONE. Calls on one line have one number. The profile must
 * come from profile_load. */
uint32_t sites_add(struct sites *sites, const struct profile *profile, uint32_t node);

/* For SITE_NONE, one that is empty. */
struct site sites_get(const struct sites *sites, uint32_t number);

void sites_deinit(struct sites *sites);
