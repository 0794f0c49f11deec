/* Finds the traced context that a sampled stack shows.
 *
 * A path stands for all the channel's nodes that have the same functions and call sites from the
 * root. They may be of any thread: a forked child runs in contexts that its parent made. */
#pragma once

#include "target/target.h"
#include "trace/objects.h"

enum trace_verdict {
    TRACE_PLACED,
    TRACE_IN_HOOKS,
    TRACE_OUTSIDE,   /* the stack has no traced function */
    TRACE_BROKEN,    /* its outer frames are missing */
    TRACE_UNMATCHED, /* it has a traced function where no call of it was counted */
    TRACE_VERDICTS,
};

/* Set the first, and zero the rest. */
struct trace_paths {
    const struct trace_objects *objects;
    VECTOR(struct trace_path) all; /* the first is the root */
    VECTOR(uint32_t) of_nodes;     /* the path, by the channel's numbers */
    VECTOR(uint32_t) unwritten;    /* nodes that were claimed, but not yet filled in */
    struct map first_callees;      /* by path and call site */
    struct map callees;            /* by path, call site and function */
    struct map nodes;              /* by path and the channel's thread */
    struct map functions;          /* those that are traced, by their starts */
    struct map parts;  /* pairs of a function and other code from which its calls came */
    struct map starts; /* how far into its function an address lies */
};

void trace_paths_deinit(struct trace_paths *paths);

/* Takes in the nodes that agents have added. */
void trace_paths_update(struct trace_paths *paths);

/* For TRACE_PLACED, gives a node of the channel: that of the channel's thread, if it has one. */
enum trace_verdict trace_paths_match(struct trace_paths *paths, const struct sampled_stack *stack,
                                     uint32_t thread, uint32_t *node);
