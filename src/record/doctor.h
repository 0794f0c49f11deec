/* Finds out what this machine lets this user record, by trying wherever it can. */
#pragma once

#include <stddef.h>

enum health {
    HEALTH_GOOD,
    HEALTH_LIMITED, /* recording works, but sees less */
    HEALTH_BLOCKED,
};

/* The texts may have several lines. The caller frees them. */
struct diagnosis {
    enum health health;
    char *finding;
    char *remedy; /* or NULL */
};

struct checkup {
    const char *subject;
    struct diagnosis (*run)(void);
};

/* Ends with an entry whose subject is NULL. */
extern const struct checkup checkups[];
