/* A tree of callers or of callees that grows only where it is looked at. A whole one can be as
 * large as the square of the call tree, and a screen shows a few hundred nodes of it. */
#pragma once

#include "analysis/tree/tree.h"

#define BRANCHES_OF_ALL UINT32_MAX

enum branching { TO_CALLEES, TO_CALLERS };

struct branch {
    /* Toward callers, both are of the function at the top, as far as it was called this way. */
    uint64_t self, total;
    uint64_t key; /* of its path: the same in a tree of other samples */
    uint32_t label, parent, depth;
    uint32_t first_child, child_count; /* in a row: the heaviest first, broken stacks last */
    size_t first_part, part_count;
    bool is_inlined, has_grown;
};

/* The root is TREE_ROOT. */
struct branches {
    const struct tree *source;
    enum branching direction;
    uint32_t function;
    VECTOR(struct branch) all;
    VECTOR(struct branch_part) parts;
    uint64_t *weights;  /* by node of the source, less the function's calls below it; or NULL */
    uint32_t *children; /* by label, while a branch grows */
};

/* Starts at the label of a function, cutting a recursive stack at its innermost call; or, with
 * BRANCHES_OF_ALL, at the roots or the leaves of all stacks. The source must not change. */
void branches_init(struct branches *branches, const struct tree *source, enum branching direction,
                   uint32_t function);

/* Accepts zeroed ones, and leaves them so. */
void branches_deinit(struct branches *branches);

/* Gives a branch its children, which moves all branches, and returns it. */
const struct branch *branches_grow(struct branches *branches, uint32_t number);

static inline const struct label *branches_label(const struct branches *branches, uint32_t number)
{
    return &branches->source->labels->all.items[branches->all.items[number].label];
}

/* Leads to a branch, also when the tree has been made anew. A zeroed one leads to the root. */
struct trail {
    VECTOR(uint64_t) keys;
};

void trail_set(struct trail *trail, const struct branches *branches, uint32_t number);

/* Goes as far as the trail's branches exist. */
uint32_t trail_follow(const struct trail *trail, struct branches *branches);

/* Of the branches whose labels are marked, the one of that rank, the heaviest being 0; or
 * TREE_ROOT. Toward callers, only the root's children count. For branches of all stacks. */
uint32_t branches_find(struct branches *branches, const bool *labels, long rank);

/* Ranks go round, so -1 is the last. */
static inline size_t rank_among(long rank, size_t count)
{
    return (rank % (long)count + count) % count;
}
