/* Where each function occurs in a profile's stacks, so that what one function costs can be summed
 * in time that depends on that function alone. */
#pragma once

#include "analysis/select/selection.h"

/* One node of the profile, in whose frame the function has a line. */
struct occurrence {
    uint64_t rank, end; /* it and the nodes below it are these in depth-first order */
    uint64_t self;      /* of the node, whichever of the frame's lines this is */
    uint64_t total;
    uint64_t calls; /* 0 unless the profile counts calls */
    uint32_t frame;
    uint32_t line; /* the profile's */
    bool is_site;  /* the frame is where the node was called from */
    bool is_own;   /* it is no node, but the frame's own cost, and ranks after all nodes */
};

struct occurrence_list {
    VECTOR(struct occurrence) all; /* by rank */
};

/* A profile can list one binary, and so its functions, several times. The first stands for all. */
struct occurrences {
    const struct profile *profile;
    uint32_t *first_binary, *first_function; /* by binary and by function */
    struct node_sums *nodes;
    struct line_link *lines;
    uint32_t *last_line; /* by function */
    uint32_t *last_use;  /* by frame */
    uint64_t *own_costs; /* by frame, or NULL */
};

/* As a selection's metric: finds the occurrences that any metric has. Their costs mean nothing. */
#define OCCURRENCES_EVERY_METRIC UINT16_MAX

/* The profile must outlive the index. */
void occurrences_init(struct occurrences *index, const struct selection *selection);

/* Fills an empty list. Nodes without a selected sample at or below them are left out. */
void occurrences_list(const struct occurrences *index, uint32_t function,
                      struct occurrence_list *list);

void occurrences_deinit(struct occurrences *index);

/* The cost of some of the occurrences in a list. */
struct cost {
    uint64_t self;
    uint64_t total; /* a stack counts once, however often it passes here */
    uint64_t calls; /* of a function, those to it; else those made from here */
    uint64_t counted_ranks;
};

/* Occurrences must be added in the order of their list. */
static inline void cost_add_total(struct cost *cost, const struct occurrence *occurrence)
{
    if (occurrence->rank < cost->counted_ranks)
        return;
    cost->total += occurrence->total;
    cost->counted_ranks = occurrence->end;
}
