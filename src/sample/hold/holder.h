/* Gives the live memory of threads that need it: their memory as it was at a sample, beyond the
 * stack that the kernel copies. It holds a thread only by taking its CPU for a moment, so nothing
 * is traced or signalled, and the program cannot tell a hold from any other preemption.
 *
 * While it is on, every sample wakes a reader (reader.h), which copies what the thread's plan says
 * (plan.h), if anything. An EVENT_HOLD then follows the capture, with the copy if the proof
 * (proof.h) vouches for it. All functions are for the thread that takes the events. */
#pragma once

#include "sample/hold/proof.h"
#include "sample/hold/reader.h"
#include "sample/perf/events.h"

struct holder {
    struct hold_exchange exchange;
    struct hold_proof proof;
    VECTOR(struct hold_reader *) readers;
    hold_reports reports; /* collected */
    size_t delivered;     /* of those */
};

/* It starts off. */
void holder_init(struct holder *holder);
void holder_deinit(struct holder *holder);

/* Starts a reader on each CPU that allows it. `drain_fd` is as in hold_reader_options. */
void holder_start(struct holder *holder, const struct perf_events *events, int drain_fd);
void holder_stop(struct holder *holder);

/* Takes in the readers' reports so far. */
void holder_collect(struct holder *holder);

/* Delivers those up to that time, which the other events must have reached. */
void holder_deliver(struct holder *holder, uint64_t until_ns, const struct event_handler *handler);

/* To be given every other event first, with where it came from. */
void holder_observe(struct holder *holder, const struct event *event, struct perf_label label);
