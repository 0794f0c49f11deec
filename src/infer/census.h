/* Inference over a whole file, on all cores. Having seen every jump between functions, it also
 * decides the split-off parts whose owner lazy inference cannot find. */
#pragma once

#include "infer/function.h"

struct census;

/* Finds all the functions, and analyses none. The code must outlive the census. `threads` is how
 * many may work at once, or 0 for one on each processor that we may use. */
struct census *census_new(const struct code *code, unsigned threads);

/* Accepts NULL. */
void census_free(struct census *census);

/* Functions have indices below this count, in the order of their addresses. */
size_t census_count(const struct census *census);
struct range census_range(const struct census *census, size_t index);

/* Analyses the function that holds an address; false if none does. The caller deinitializes it. */
bool census_function_at(const struct census *census, uint64_t link_address,
                        struct function *function);

/* Gets each function in the order of their addresses, on the thread that called census_run, with
 * the share of the work that is done, from 0 to 1. The function is released afterwards: to keep it,
 * copy the struct and zero the original. */
typedef void census_visitor(void *context, struct function *function, double progress);

void census_run(const struct census *census, census_visitor *visit, void *context);
