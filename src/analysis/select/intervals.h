/* The time over which a sum of TIMES_INTERVAL grew. A profile says only when each sum was read, and
 * nothing of when in that time its calls came, so they are taken to have come evenly. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/* Zeroed, it is ready. It must be given every such sample of a profile once, in their order. */
struct intervals {
    struct map numbers; /* by thread and metric */
    VECTOR(struct interval) latest;
};

/* How long before its time the sample's sum began. */
uint64_t intervals_length_ns(struct intervals *intervals, const struct profile *profile,
                             const struct profile_sample *sample);

/* Instead, leaves the sample the part of its weight that lies in a range, and a time in that range.
 * What rounding takes from one part goes to the thread's next. */
void intervals_clip(struct intervals *intervals, const struct profile *profile,
                    struct profile_sample *sample, uint64_t from_ns, uint64_t until_ns);

void intervals_deinit(struct intervals *intervals);
