/* What must hold of inference's results, whatever the bytes were. */
#pragma once

#include "infer/function.h"

/* Whether the rows are in order inside the function, and its verdict has what goes with it. */
static inline bool function_is_sound(const struct function *function)
{
    uint64_t covered = function->start;
    VECTOR_EACH(row, &function->rows) {
        if (row->start < covered || row->start >= row->end || row->end > function->end)
            return false;
        covered = row->end;
    }
    return function->start < function->end &&
           (function->verdict == VERDICT_FAULTY) == (function->findings.count > 0) &&
           (function->verdict != VERDICT_UNDECIDED || function->undecided);
}

/* For a `struct code` over bytes in memory. */
static inline bool is_always_readable(__attribute__((unused)) void *owner)
{
    return true;
}

static inline void list_no_pointers(void *owner, void (*add)(void *, uint64_t), void *list)
{
    (void)owner, (void)add, (void)list;
}
