/* The decoded instructions of one function, and of the regions that it jumps into. */
#pragma once

#include "infer/function.h"
#include "infer/regions.h"

enum {
    GRAPH_MAX_NODES = 1000000,
    GRAPH_MAX_BYTES = 16 << 20,
    GRAPH_MAX_PARTS = 128,
};

#define NONE UINT32_MAX /* as the index of a node or a block */

struct node {
    uint64_t address;
    struct instruction instruction;
    uint32_t first_effect;
    uint32_t next;    /* the node after it; NONE at the end of its region */
    uint32_t landing; /* for a call, an index into `landings`, or NONE */
    uint8_t part;
    bool is_join;     /* control may get here other than from the node before */
    bool is_noreturn; /* it is a call that does not return */
    bool is_template; /* another instruction runs it */
    bool is_idle;     /* it follows a call and does nothing, so it may only be there to pad */

    /* The rest belongs to the flow. */
    bool knows_callee;   /* `instruction.clobbered` includes what the callee does */
    bool is_returned_to; /* it calls a function that visibly returns */
    bool was_blamed;     /* an edge to it may be banned */
    bool is_dispatch;    /* it is among the flow's indirect jumps */
    bool is_confirmed;   /* a path leads from here to a return that finds its address */
    uint32_t block;      /* NONE while it is unreached */
    uint32_t jumps_to;   /* one node that it jumps to, or NONE */
};

/* Whether an unreached node needs no row. */
static inline bool node_is_padding(const struct node *node)
{
    return node->instruction.is_filler || node->instruction.control == CONTROL_TRAP ||
           node->is_idle || (node->is_template && node->block == NONE);
}

struct landing {
    uint64_t pad;
    uint64_t argument_bytes; /* pushed for the call, and dropped on the way to the pad */
};

struct part {
    struct region region;
    size_t first_byte;             /* in `node_by_byte` */
    uint32_t first_node, end_node; /* those that were decoded straight through */
    struct fde fde;                /* that of a REGION_FDE; else its section is NULL */
};

/* Zeroed but for the first two members, it is empty. */
struct graph {
    struct regions *regions;
    uint64_t allowance; /* bytes that it may still decode; emptying it gives none back */
    VECTOR(struct part) parts;
    VECTOR(struct node) nodes;
    VECTOR(struct effect) effects;
    VECTOR(struct landing) landings;
    VECTOR(uint32_t) node_by_byte;
};

/* Decodes a region, unless the graph has it. False if that would pass a limit. */
bool graph_add(struct graph *graph, const struct region *region);

/* The same without decoding, for the one region of another graph in which no flow has run. */
bool graph_add_copy(struct graph *graph, const struct graph *original);

/* The part that holds the address, or NULL. */
const struct part *graph_part_at(const struct graph *graph, uint64_t address);

/* The node that starts at an address of a part, or NONE. */
static inline uint32_t graph_node_at(const struct graph *graph, const struct part *part,
                                     uint64_t address)
{
    return graph->node_by_byte.items[part->first_byte + (address - part->region.range.start)];
}

/* The same, but decodes anew from an address that reading straight through stepped over. NONE if
 * that would pass a limit. */
uint32_t graph_enter(struct graph *graph, const struct part *part, uint64_t address);

static inline const struct effect *graph_effects(const struct graph *graph, const struct node *node)
{
    return &graph->effects.items[node->first_effect];
}

/* Empties the graph, and keeps its memory. */
void graph_clear(struct graph *graph);

void graph_deinit(struct graph *graph);
