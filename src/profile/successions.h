/* Generated code comes and goes, so one frame can be several functions by turns. That is known only
 * after its samples are written. The reader puts them right, and nothing later has to know. */
#pragma once

#include "base/budget.h"
#include "profile/profile.h"

/* From that time on, until the frame's next succession, the successor stands in its place. */
struct succession {
    uint64_t frame, time_ns;
    uint32_t successor;
};

struct successions {
    VECTOR(struct succession) all;
};

/* Gives each sample the stack of its time. Fails if that takes too much memory, or more steps than
 * a file of this size has reason to. */
MUST_CHECK struct error *successions_apply(struct successions *successions, struct profile *profile,
                                           uint64_t file_size, struct budget *budget);
