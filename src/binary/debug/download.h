/* One request to the debuginfod servers, on a thread of its own. The library may block for minutes
 * without a sign, and this way the caller can stop waiting. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct download;

struct download_state {
    uint64_t done, total; /* in bytes; the total is 0 if unknown */
    bool has_ended;
};

/* Loads the library at the first call. Not for two threads at once. */
MUST_CHECK struct error *download_start(const char *build_id, struct download **started);

/* Returns when it has ended, or after the time. */
struct download_state download_wait(struct download *download, uint64_t timeout_ns);

/* Frees one that has ended. Returns a descriptor of the file, whose path in the cache the caller
 * frees, or a negated errno. */
int download_finish(struct download *download, char **cached_path);

/* In place of that, at any time. */
void download_abandon(struct download *download);
