/* Generated code comes and goes, so one frame can be several functions by turns. That is known only
 * after its samples are written. The reader puts them right, and nothing later has to know. */
#pragma once

#include "profile/profile.h"

/* From that time on, until the frame's next succession, the successor stands in its place. */
struct succession {
    uint64_t frame, time_ns;
    uint32_t successor;
};

struct successions {
    VECTOR(struct succession) all;
};

/* Gives each sample the stack of its time. False if that would take too many nodes. */
bool successions_apply(struct successions *successions, struct profile *profile);
