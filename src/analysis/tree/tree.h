/* A tree of calls: one node for each distinct path of labels. It may be very deep, so walk it with
 * tree_next and never by recursion. */
#pragma once

#include "analysis/tree/labels.h"
#include "analysis/tree/sites.h"

#define TREE_ROOT 0 /* is no node's child, so it also means "none" in links and ends a walk */

/* What a node's function was seen to be; merged calls can be several. */
enum tree_trait {
    TREE_CALLED = 1 << 0,
    TREE_INLINED = 1 << 1,
    TREE_RECURSIVE = 1 << 2, /* the node also stands for the function's calls to itself */
};

struct tree_node {
    uint64_t self, total;
    uint32_t label;
    uint32_t parent, first_child, next_sibling; /* a parent comes before its children */
    uint32_t depth;                             /* 0 for the root */
    uint8_t traits;
};

enum { TALLY_MAX_SITES = 3 };

/* The calls of a node and their time, whichever metric is shown. */
struct tally {
    uint64_t calls, self_ns, total_ns;
    uint32_t sites[TALLY_MAX_SITES]; /* the first that were met, then SITE_NONE */
    bool has_more_sites;
};

static inline void tally_add_site(struct tally *tally, uint32_t site)
{
    if (site == SITE_NONE)
        return;
    for (size_t i = 0; i < TALLY_MAX_SITES; i++) {
        if (tally->sites[i] == SITE_NONE || tally->sites[i] == site) {
            tally->sites[i] = site;
            return;
        }
    }
    tally->has_more_sites = true;
}

static inline void tally_add_sites(struct tally *tally, const struct tally *other)
{
    for (size_t i = 0; i < TALLY_MAX_SITES; i++)
        tally_add_site(tally, other->sites[i]);
    tally->has_more_sites |= other->has_more_sites;
}

/* The total is given apart, since those of calls within each other must not be summed. */
static inline void tally_add(struct tally *tally, const struct tally *other, uint64_t total_ns)
{
    tally->calls += other->calls;
    tally->self_ns += other->self_ns;
    tally->total_ns += total_ns;
}

struct tree {
    const struct labels *labels;
    VECTOR(struct tree_node) nodes;
    VECTOR(struct tally) tallies; /* by node; empty unless they were asked for */
    struct map later_children;    /* by parent and label; a first child needs no entry */
};

enum tree_order { TREE_BY_NAME, TREE_HEAVIEST_FIRST, TREE_UNSORTED };

/* Makes a tree with only a root. The labels must outlive it. */
void tree_init(struct tree *tree, const struct labels *labels, uint32_t root_label);

/* Accepts a zeroed tree. */
void tree_deinit(struct tree *tree);

/* Finds a child, or adds it with no weight. */
uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t label);

/* Gives every node a tally, and returns this one's. */
struct tally *tree_claim_tally(struct tree *tree, uint32_t node);

/* Zero in a tree without tallies. */
static inline const struct tally *tree_tally(const struct tree *tree, uint32_t node)
{
    static const struct tally none;
    return node < tree->tallies.count ? &tree->tallies.items[node] : &none;
}

/* Orders the children of every node. No child can be added afterwards. */
void tree_sort(struct tree *tree, enum tree_order order);

/* By node: the nearest one above it with the same label, or TREE_ROOT. The caller frees it. */
uint32_t *tree_outer_calls(const struct tree *tree);

/* For each node, the bytes of the names on its stack, each with a separator. The caller frees it.
 */
uint64_t *tree_stack_sizes(const struct tree *tree, size_t separator_size);

/* The first node after this one and all below it, in depth-first order. */
static inline uint32_t tree_skip(const struct tree *tree, uint32_t node)
{
    while (node != TREE_ROOT && !tree->nodes.items[node].next_sibling)
        node = tree->nodes.items[node].parent;
    return tree->nodes.items[node].next_sibling;
}

/* The next node in depth-first order. */
static inline uint32_t tree_next(const struct tree *tree, uint32_t node)
{
    return tree->nodes.items[node].first_child ?: tree_skip(tree, node);
}

/* Runs a statement for the number of each node but the root, in depth-first order. */
#define TREE_EACH(node, tree)                                                                      \
    for (uint32_t node = tree_next(tree, TREE_ROOT); (node) != TREE_ROOT;                          \
         (node) = tree_next(tree, node))

static inline const struct label *tree_label(const struct tree *tree, uint32_t node)
{
    return &tree->labels->all.items[tree->nodes.items[node].label];
}

static inline bool tree_is_inlined(const struct tree_node *node)
{
    return (node->traits & (TREE_CALLED | TREE_INLINED)) == TREE_INLINED;
}
