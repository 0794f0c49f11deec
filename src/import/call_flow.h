/* Makes stacks of a graph of calls, such as Callgrind's, which has only what each function cost by
 * itself and what each call cost in all.
 *
 * Costs flow from the functions that nothing calls. Where a function has several callers and also
 * several callees, the graph does not say whose cost went where: it is shared in proportion, and
 * the stacks are marked as estimated. So are those through recursion, which is cut.
 *
 * Self costs stay exact, line by line. Without recursion, so do the costs of calls. */
#pragma once

#include "import/transcript.h"

#define FLOW_SELF UINT32_MAX

/* A line that costs something by itself, or that calls one function. */
struct flow_site {
    uint32_t function;
    uint32_t callee; /* or FLOW_SELF */
    uint32_t frame;  /* PROFILE_NO_FRAME if the function is only a marker */
    uint16_t ending; /* of the stacks that pass it, if it marks them as broken */
};

struct flow_graph {
    const struct flow_site *sites;
    size_t site_count, function_count;
    uint32_t thread;
};

/* Adds the samples of a metric, whose costs are by site. Self costs must add up to INT64_MAX or
 * less. Time and memory are linear in the graph's size: past a limit of work, stacks are
 * started afresh in the middle. */
MUST_CHECK struct error *call_flow_add_samples(struct transcript *transcript,
                                               const struct flow_graph *graph, uint16_t metric,
                                               const uint64_t *costs);
