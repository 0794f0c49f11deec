/* How a slow or doubtful search for names reaches the user. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* Any member may be NULL. */
struct namer_listener {
    /* Called often during a download; `total` is 0 if unknown. False skips this download and all
     * later ones. */
    bool (*progress)(void *context, const char *path, uint64_t done, uint64_t total);
    /* Such as a debug file that is stale, and so was not used. */
    void (*note)(void *context, const char *text);
    void *context;
    bool is_offline; /* there is no time for a download */
};

/* Passes a note to a listener, which may be NULL. */
PRINTF_LIKE(2) void namer_note(const struct namer_listener *listener, const char *format, ...);
