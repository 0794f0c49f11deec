/* Turns the channel's nodes into the profile's contexts and counts, through the filter. */
#pragma once

#include "trace/filter.h"
#include "trace/objects.h"

/* What a node of the channel has become. */
struct trace_context {
    uint32_t node; /* the profile's: its own, or the nearest kept caller's; or PROFILE_NO_NODE */
    uint32_t timed_node; /* likewise, for the nearest that has an exit hook */
    uint32_t parent;     /* in the channel */
    uint32_t thread;     /* in the channel; 0 if the node is not converted */
    uint32_t depth;
    bool is_kept;
    uint64_t path;      /* a hash of the kept functions from the root to here, without call sites */
    double callee_cost; /* what the hooks of its callees add to its ticks, in channel_cost's unit */
};

struct trace_totals {
    uint64_t calls, timed_calls, patched_calls, unplaced_calls, searched_calls, filtered_calls;
    uint64_t exit_patched_calls; /* those that were both timed and patched */
    uint64_t lost_calls;         /* those of the unplaced ones whose function is not known */
    size_t context_count, thread_count;
    struct walk_frame abandoned; /* the first function with that trait; or of IMAGE_NONE */
};

static inline uint64_t trace_totals_untimed_calls(const struct trace_totals *totals)
{
    return totals->calls - totals->timed_calls - totals->lost_calls;
}

struct trace_tree {
    struct trace_objects *objects;
    const struct trace_filter *filter;
    VECTOR(struct trace_context) contexts; /* by the channel's numbers */
    struct map threads;                    /* the profile's, by the channel's */
    struct map verdicts;                   /* of the filter, by image and address */
    struct map sampled_us;  /* still to be taken off the clock's time, by the profile's node */
    uint32_t unplaced_node; /* plus one */
};

void trace_tree_deinit(struct trace_tree *tree);

/* Writes the node's context if it is new. NULL if there is no such node, or it is the agent's own.
 * Good until the next call. */
const struct trace_context *trace_tree_context(struct trace_tree *tree, uint32_t number);

/* The profile's frame for the node's function; PROFILE_NO_FRAME if there is no such node, or the
 * function is filtered out. */
uint32_t trace_tree_function(struct trace_tree *tree, uint32_t number);

/* The profile's number for one of the channel's threads. */
uint32_t trace_tree_thread(struct trace_tree *tree, uint32_t number);

/* Gives sampled time to a node of the channel, unless the clock times it. Time that the clock gave
 * to a caller is taken from there, so call this before trace_tree_write. */
void trace_tree_write_sampled(struct trace_tree *tree, uint32_t number, uint32_t profile_thread,
                              uint64_t ns);

/* Writes all counts; once. `tick_ns` is 0 for no times. */
struct trace_totals trace_tree_write(struct trace_tree *tree, const struct trace_summary *summary,
                                     double tick_ns);
