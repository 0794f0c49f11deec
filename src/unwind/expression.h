/* The stack machine of DWARF expressions. */
#pragma once

#include "unwind/step.h"

enum { EXPRESSION_MAX_DEPTH = 64, EXPRESSION_MAX_OPERATIONS = 4096 };

/* Runs the rule's expression, with `*first` already on the stack unless that is NULL. */
enum walk_end expression_evaluate(const struct step *step, const struct rule *rule,
                                  const uint64_t *first, uint64_t *result);
