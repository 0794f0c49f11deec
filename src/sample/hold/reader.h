/* A thread that is pinned to one CPU, and sleeps on its ring of captures. A sample wakes it from
 * the sample's own interrupt, so it takes the CPU before the sampled thread can run on, and copies
 * that thread's memory. It only looks into the ring; emptying it is still the sampler's work.
 *
 * A reader cannot know whether the scheduler played along. That is for sample/hold/proof.h. */
#pragma once

#include "sample/hold/exchange.h"
#include "sample/perf/ring.h"

struct hold_reader;

struct hold_reader_options {
    struct hold_exchange *exchange;
    uint64_t interval_ns; /* of a thread's CPU time between two samples that wake a reader */
    int drain_fd;         /* an eventfd, to be written to when the ring is filling up */
};

/* NULL if no thread can be started on the ring's CPU. The ring must outlive the reader. */
struct hold_reader *hold_reader_start(const struct perf_ring *ring,
                                      const struct hold_reader_options *options);

/* Waits for it to end, and frees it. */
void hold_reader_end(struct hold_reader *reader);
