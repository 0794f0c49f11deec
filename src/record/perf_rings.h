/* The rings of one recording. Each CPU has two, so that a flood of captures cannot push out the
 * notice of a mapping, and a notice is read at once while captures wait for a batch. */
#pragma once

#include "base/vector.h"
#include "record/perf_ring.h"

struct perf_rings {
    VECTOR(struct perf_ring) all;
    size_t ring_size; /* of each ring for captures */
    size_t copy_size; /* the most stack that a capture has */
    bool sees_kernel;
};

enum perf_start { PERF_START_AT_EXEC, PERF_START_ON_REQUEST };

/* Follows the process and its descendants from its next exec. The rings shrink until they fit in
 * the memory that this user may lock. */
MUST_CHECK struct error *perf_rings_init(struct perf_rings *rings, pid_t pid, uint64_t period_ns,
                                         enum perf_start start);
void perf_rings_deinit(struct perf_rings *rings);

/* Moves the records of all rings to the queue, in the order of time. Captures that would take the
 * queue past `limit` bytes are dropped; returns how many. */
uint64_t perf_rings_drain(struct perf_rings *rings, struct buffer *queue, size_t limit);

/* Starts the captures that waited for a request. */
void perf_rings_enable(const struct perf_rings *rings);
void perf_rings_disable(const struct perf_rings *rings);

struct perf_counts {
    uint64_t cpu_ns; /* of all followed threads, living and dead, in user mode and in the kernel */
    /* A ring reports a loss only before its next record. These include the rest, since Linux 6.0.
     */
    uint64_t lost_captures, lost_notices;
};

struct perf_counts perf_rings_count(const struct perf_rings *rings);
