/* Finds states for the code that no known edge reaches: the targets of indirect jumps that could
 * not be read, and further entries. Each frame that might be in force there is tried, and the code
 * must bear it out. */
#pragma once

#include "infer/flow.h"

/* Runs a round for each piece of such code in the first `part_count` parts of the graph. The first
 * round must have stood. Returns whether one confirms the frame that the first round built. */
bool unreached_follow(struct flow *flow, size_t part_count);
