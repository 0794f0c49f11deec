/* The jit-PID.dump in which a runtime logs when it put which code where. The format is that of
 * jitdump-specification.txt in Linux's tools/perf, in either byte order. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/string_pool.h"

/* A function that was loaded, or moved, to a range of addresses. */
struct jit_code {
    uint64_t time_ns;
    uint64_t start, end;
    const char *name;
};

/* A zeroed dump is empty. */
struct jit_dump {
    VECTOR(struct jit_code) codes; /* by time */
    bool has_own_clock;            /* its times are not nanoseconds, or it left some out */
    struct string_pool names;
};

/* One of the functions that have been at an address. */
struct jit_version {
    uint64_t address_index;
    uint64_t since_ns; /* 0 for the first */
    const char *name;  /* NULL if there were several, and nothing says which when */
};

struct jit_history {
    VECTOR(struct jit_version) versions; /* by address, and then by time */
};

/* A runtime announces its dump by mapping a file of such a name as code. */
bool jit_dump_has_its_name(const char *path);

/* Fills an empty dump. The last record may be unfinished, since the runtime may still be writing.
 * A damaged dump is of no use, since any name in it may have been replaced. */
MUST_CHECK struct error *jit_dump_read(struct jit_dump *dump, int fd);

void jit_dump_deinit(struct jit_dump *dump);

/* Fills an empty history for rising addresses, from `start_ns` by CLOCK_MONOTONIC on. Its times
 * count from then; with a start of 0 it has none. Runtimes log code a little late, so the first
 * function at an address holds from the start. On failure, the history stays empty. */
MUST_CHECK struct error *jit_dump_trace(const struct jit_dump *dump, const uint64_t *addresses,
                                        size_t count, uint64_t start_ns,
                                        struct jit_history *history);
