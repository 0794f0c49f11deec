/* Ends the stacks of allocations in the user's code. What a language's standard library does on the
 * way to malloc is the same for all callers, and would head every list. */
#pragma once

#include "analysis/select/reshaping.h"

/* Drops the innermost frames and inlined calls of each stack of the heap, as far as they are in a
 * system header or in a standard library, and no filter names them. It must be the first change. */
void allocators_fold(struct reshaping *reshaping, const struct profile *recorded);
