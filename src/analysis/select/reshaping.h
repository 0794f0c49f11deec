/* A profile with other stacks than it was recorded with. Reports and exports read it like any
 * other, and so need to know nothing of how it came about. */
#pragma once

#include "analysis/select/folding.h"

/* What is taken for a function. */
enum grouping { GROUP_BY_FUNCTION, GROUP_BY_LINE, GROUP_BY_BINARY, GROUPINGS };

/* As --by takes them. */
extern const char *const grouping_names[GROUPINGS];

struct reshaping {
    /* Its nodes, frames, lines, functions, samples, past and timeline are its own, and the last
     * three are for the owner to fill. It borrows the rest. */
    struct profile profile;
    /* By recorded node: where a stack that ended there now ends, or PROFILE_NO_NODE. */
    VECTOR(uint32_t) leaves;
    bool *is_named; /* by function: a filter names it */
    struct string_pool names;
};

/* Starts with the recorded stacks, which must outlive it. `is_named` may be NULL, for none. */
struct reshaping *reshaping_create(const struct profile *recorded, const bool *is_named);

/* Accepts NULL. */
void reshaping_destroy(struct reshaping *reshaping);

/* Returns its number. It gets copies of its lines, since no two frames may share one. */
uint32_t reshaping_add_frame(struct reshaping *reshaping, struct profile_frame frame);

/* Returns whether any stack lost a frame. */
bool reshaping_fold(struct reshaping *reshaping, enum frames_shown shown);

/* Starts each stack at its outermost named function, and drops those that have none. */
void reshaping_cut_callers(struct reshaping *reshaping);

void reshaping_fold_inlines(struct reshaping *reshaping);

/* Calls within a binary leave no frame in a stack of binaries. */
void reshaping_group(struct reshaping *reshaping, enum grouping grouping);
