/* Which functions a query names: any part of a name in either case, or a /regular expression/. */
#pragma once

#include "analysis/tree/tree.h"

/* A zeroed one has no query. */
struct search {
    bool *matches;   /* by label; NULL without a query */
    uint64_t weight; /* of the stacks that have a match */
    bool is_invalid;
};

void search_init(struct search *search, const char *query, const struct tree *tree);

/* Leaves it zeroed. */
void search_deinit(struct search *search);

static inline bool search_has(const struct search *search, uint32_t label)
{
    return search->matches && search->matches[label];
}
