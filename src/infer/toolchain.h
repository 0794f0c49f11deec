/* The code that linkers and start files add to a file, which its author cannot mend. */
#pragma once

#include "infer/flow.h"

/* Whether the region holds the linker's stubs, or a function of the start files. */
bool toolchain_adds(struct regions *regions, const struct region *region);

/* To avoid a processor's erratum, a linker moves one instruction away, and jumps there and back.
 * Says whether the graph's only region is that. */
bool toolchain_is_detour(const struct graph *graph);

/* Runs a round for each stub in the graph's only region. */
void toolchain_follow_stubs(struct flow *flow);

/* Runs a round from the graph's start, with the frame that a PLT builds for the loader's resolver.
 * Returns whether the code drops that frame, restores all registers and jumps on, as a resolver
 * does. */
bool toolchain_follow_resolver(struct flow *flow);
