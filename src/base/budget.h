/* How much memory the contents of a file may take. A reader spends from a budget before it
 * allocates, so that a file which asks for too much gets an error and not the end of backstay. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct budget {
    uint64_t left;
    bool is_overdrawn;
    uint64_t limit;     /* from which it was worked out */
    const char *source; /* of that limit */
};

/* The machine's memory; or, if that is less, half of what the process's limits leave, since a
 * vector may reserve twice what it holds. */
struct budget budget_of_process(void);

/* False from the first time on that too little is left. */
static inline bool budget_spend(struct budget *budget, uint64_t bytes)
{
    budget->is_overdrawn |= bytes > budget->left;
    budget->left -= MIN(bytes, budget->left);
    return !budget->is_overdrawn;
}

/* Fails if the budget is overdrawn, and then names the limit. */
MUST_CHECK struct error *budget_check(const struct budget *budget);

/* Checks one large allocation against a fresh budget. */
MUST_CHECK struct error *budget_afford(uint64_t bytes);
