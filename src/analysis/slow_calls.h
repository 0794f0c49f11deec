/* The calls that `trace --slower-than` kept, each under the slow call that made it. */
#pragma once

#include "profile/profile.h"

#define SLOW_CALL_NONE UINT32_MAX

struct slow_call {
    struct profile_call call;
    uint32_t parent; /* an index, or SLOW_CALL_NONE */
    uint32_t depth;  /* 0 without a parent */
    uint64_t own_ns; /* outside its slow callees: in itself, and in quicker calls */
};

struct slow_calls {
    VECTOR(struct slow_call) all; /* by thread, then by start; callers before their callees */
};

/* Gives none for any other profile. */
void slow_calls_init(struct slow_calls *calls, const struct profile *profile);
void slow_calls_deinit(struct slow_calls *calls);

/* Gives such a trace the metric `slow-time`, whose spans tell which slow call was the innermost at
 * each moment. Whatever draws or filters samples by their time then does so for slow calls.
 * A caller that lasts over half the run, as main does, has no spans: they would fill every gap. */
void slow_calls_add_metric(struct profile *profile);
