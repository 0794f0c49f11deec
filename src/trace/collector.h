/* Serves the agents while the program runs, and turns what they leave into a profile. */
#pragma once

#include "trace/sampler.h"
#include "trace/timeline.h"
#include "trace/trace.h"

/* A zeroed one may be given to trace_collector_deinit. */
struct trace_collector {
    const struct trace_options *options;
    struct trace_clock clock;
    struct trace_reader reader;
    struct system system;
    struct pipeline pipeline;
    struct trace_objects objects;
    struct trace_tree tree;
    struct trace_timeline timeline;
    struct trace_sampler sampler;
    struct error *sampler_error; /* matters only if samples turn out to be needed */

    /* Known once it has finished. */
    struct trace_summary summary;
    struct trace_totals totals;
    struct profile_tracing tracing;
};

/* How many nodes the channel needs. */
uint32_t trace_collector_node_capacity(const struct trace_options *options);

static inline bool trace_collector_has_timeline(const struct trace_collector *collector)
{
    return collector->options->mode == CHANNEL_TIMELINE || collector->options->slower_than_ns;
}

/* The collector must not move, and all that it is given must outlive it. */
void trace_collector_init(struct trace_collector *collector, const struct trace_options *options,
                          struct channel *channel, struct profile_writer *writer,
                          struct namer_listener listener);
void trace_collector_deinit(struct trace_collector *collector);

/* Gets ready to sample the process, if the program may have functions without exit hooks. */
void trace_collector_follow(struct trace_collector *collector, pid_t pid);

/* Answers the agents that wait, and takes the events and samples so far. */
void trace_collector_serve(struct trace_collector *collector);

/* Gives each thread that was cut short the time from its last hook to the end of its process. That
 * is `end_ns` for `ended_pid`, and for others the last sign of life from any of their threads. */
void trace_collector_settle(struct trace_collector *collector, uint32_t ended_pid, uint64_t end_ns);

/* Writes the calls and their times. Naming their frames is left to the caller. */
void trace_collector_finish(struct trace_collector *collector);
