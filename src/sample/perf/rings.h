/* The rings of one recording. Each CPU has two, so that a flood of captures cannot push out the
 * notice of a mapping, and a notice is read at once while captures wait for a batch.
 *
 * They belong to idle events of backstay's own, so that they outlive any thread that is followed.
 */
#pragma once

#include "base/vector.h"
#include "sample/perf/ring.h"

struct perf_rings {
    VECTOR(struct perf_ring) all;
    size_t ring_size; /* of each ring for captures */
    size_t copy_size; /* the most stack that a capture has */
};

/* Makes room for a capture on each CPU in every `interval_ns`. The rings shrink until they fit in
 * the memory that this user may lock. */
MUST_CHECK struct error *perf_rings_init(struct perf_rings *rings, uint64_t interval_ns);
void perf_rings_deinit(struct perf_rings *rings);

/* Moves the records of all rings to the queue, in the order of time. Captures that would take the
 * queue past `limit` bytes are dropped; returns how many. */
uint64_t perf_rings_drain(struct perf_rings *rings, struct buffer *queue, size_t limit);
