/* The stack machine of DWARF expressions. */
#pragma once

#include "unwind/step.h"

enum { EXPRESSION_MAX_DEPTH = 64, EXPRESSION_MAX_OPERATIONS = 4096 };

/* Runs the rule's expression, with `*first` already on the stack unless that is NULL. */
enum walk_end expression_evaluate(const struct step *step, const struct rule *rule,
                                  const uint64_t *first, uint64_t *result);

/* Makes a RULE_SUM or RULE_LOAD of an expression that, for one value of the architecture's vector
 * length, adds a constant to the stack pointer, the frame pointer or the CFA. Leaves any other.
 * Adds the size of a rule's vectors to its offset. */
void expression_fold(const struct arch *arch, uint64_t vector_length, struct rule *rule);
