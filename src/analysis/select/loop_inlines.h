/* An interpreter's calls are recorded below the whole native frame that runs them. But what is
 * inlined into that frame, such as the counting of references, runs on behalf of the innermost of
 * those calls, and so belongs below it. */
#pragma once

#include "analysis/select/reshaping.h"

/* Whether any of a language's frames stands below an inlined native function. */
bool loop_inlines_are_misplaced(const struct profile *profile);

/* Splits each such native frame: its function stays, and its inlined calls go below the others. */
void loop_inlines_move(struct reshaping *reshaping);
