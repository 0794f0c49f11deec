/* Inference over a whole file, on all cores. Having seen every jump between functions, it also
 * decides the split-off parts whose owner lazy inference cannot find. */
#pragma once

#include "infer/function.h"

struct function_list;

/* Finds all the functions, and analyses none. The code must outlive the list. `threads` is how
 * many may work at once, or 0 for one on each processor that we may use. */
struct function_list *function_list_new(const struct code *code, unsigned threads);

/* Accepts NULL. */
void function_list_free(struct function_list *list);

/* Analyses the function that holds an address; false if none does. The caller deinitializes it. */
bool function_list_analyse_at(const struct function_list *list, uint64_t link_address,
                              struct function *function);

/* Gets each function in the order of their addresses, on the thread that called
 * function_list_analyse_all, with the share of the work that is done, from 0 to 1. The function is
 * released afterwards: to keep it, copy the struct and zero the original. */
typedef void function_visitor(void *context, struct function *function, double progress);

void function_list_analyse_all(const struct function_list *list, function_visitor *visit,
                               void *context);
