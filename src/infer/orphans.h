/* Finds states for the code that no known edge reaches: the targets of indirect jumps that could
 * not be read, and further entries. Each frame that might be in force there is tried, and the code
 * must bear it out. */
#pragma once

#include "infer/flow.h"

/* Whether an unreached node needs no row. */
static inline bool orphan_is_padding(const struct node *node)
{
    return node->instruction.is_filler || node->instruction.control == CONTROL_TRAP ||
           (node->is_template && node->block == NONE);
}

/* Runs a round for each orphan in the first `part_count` parts of the graph. The first round must
 * have stood. Returns whether an orphan confirms the frame that the first round built. */
bool orphans_adopt(struct flow *flow, size_t part_count);
