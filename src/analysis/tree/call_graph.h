/* Who called whom, and from where, summed over all contexts and for several metrics at once. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/tree/labels.h"
#include "analysis/tree/sites.h"

#define CALL_GRAPH_SELF UINT32_MAX

enum { CALL_GRAPH_MAX_COLUMNS = 16 }; /* enough for --heap, --locks and --io together */

/* Inlined functions are functions too, and so are the markers above a stack, from [root] on. */
struct graph_function {
    uint32_t label;
    uint32_t first_line; /* that of its entry, if nodes are entries; otherwise 0 */
    const char *file;    /* the profile's, or "" */
};

/* The calls from one place to one function, or the cost of the place itself. */
struct graph_arc {
    uint32_t caller, callee; /* the callee may be CALL_GRAPH_SELF */
    uint32_t line;           /* in the caller's file, or 0 */
    uint32_t site;
    uint64_t calls; /* 0 unless the profile counts calls */
    /* With the callee's callees. Only its outermost call in a stack has a cost, so the arcs into a
     * function add up to its total. */
    uint64_t costs[CALL_GRAPH_MAX_COLUMNS];
};

struct call_graph {
    const struct selection *selection;
    size_t column_count;
    VECTOR(struct graph_function) functions;
    VECTOR(struct graph_arc) arcs; /* by caller, then line */
    struct labels labels;
    struct sites sites;
};

/* The selection must outlive the graph. */
void call_graph_build(struct call_graph *graph, const struct selection *selection,
                      bool shows_tasks);

/* Accepts a zeroed graph. */
void call_graph_deinit(struct call_graph *graph);

/* The metric of a column of costs, or the column of a metric: the selected one changes places with
 * the first. */
static inline size_t call_graph_swap(const struct call_graph *graph, size_t number)
{
    size_t selected = graph->selection->metric;
    return number == 0 ? selected : number == selected ? 0 : number;
}

static inline const struct label *call_graph_label(const struct call_graph *graph,
                                                   uint32_t function)
{
    return &graph->labels.all.items[graph->functions.items[function].label];
}
