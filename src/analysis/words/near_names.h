/* Finds what a user may have meant by a name that does not exist. */
#pragma once

#include <stddef.h>

enum { NEAR_NAMES_MAX = 5 };

/* Start with only `wanted` set. */
struct near_names {
    const char *wanted;
    struct near_name {
        const char *name;
        size_t distance;
    } best[NEAR_NAMES_MAX]; /* the nearest first */
    size_t count;
};

/* Keeps the name if it is among the nearest so far. It is not copied. */
void near_names_offer(struct near_names *near, const char *name);

/* Such as "'main', 'malloc'". The caller frees it. */
char *near_names_text(const struct near_names *near);
