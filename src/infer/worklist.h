/* A set of nodes to visit, which gives up its lowest first. Code is mostly laid out in the order in
 * which it runs, so that order reaches a fixpoint in the fewest passes. A zeroed set is empty. */
#pragma once

#include "infer/graph.h"

struct worklist {
    VECTOR(uint64_t) words;
    size_t first_word; /* none before it has a member */
    size_t count;
};

static inline void worklist_add(struct worklist *set, uint32_t node)
{
    while (set->words.count <= node / 64)
        vector_push(&set->words, 0);
    set->first_word = set->count ? MIN(set->first_word, node / 64) : node / 64;
    set->count += !(set->words.items[node / 64] >> node % 64 & 1);
    set->words.items[node / 64] |= (uint64_t)1 << node % 64;
}

/* Removes and returns the lowest, or NONE. */
static inline uint32_t worklist_take(struct worklist *set)
{
    if (!set->count)
        return NONE;
    while (!set->words.items[set->first_word])
        set->first_word++;
    uint64_t *word = &set->words.items[set->first_word];
    uint32_t node = set->first_word * 64 + __builtin_ctzll(*word);
    *word &= *word - 1;
    set->count--;
    return node;
}

static inline void worklist_clear(struct worklist *set)
{
    while (worklist_take(set) != NONE)
        continue;
}
