/* The calls that `trace --slower-than` kept, each under the slow call that made it. */
#pragma once

#include "profile/profile.h"

#define SLOW_CALL_NONE UINT32_MAX

struct slow_call {
    struct profile_call call;
    uint32_t parent;  /* an index, or SLOW_CALL_NONE */
    uint32_t depth;   /* 0 without a parent */
    uint64_t rest_ns; /* outside its slow callees: in itself, and in quicker calls */
    /* It lasts over half the run, and is only what the others happen in: it has slow callees, as
     * main has, or is a thread's outermost call and never ended, as an idle worker's. */
    bool is_backdrop;
};

struct slow_calls {
    VECTOR(struct slow_call) all; /* by thread, then by start; callers before their callees */
};

/* Gives none for any other profile. */
void slow_calls_init(struct slow_calls *calls, const struct profile *profile);
void slow_calls_deinit(struct slow_calls *calls);

/* All the calls of one function by one chain of quick calls, within one slow call. */
struct quick_callee {
    uint32_t function;
    uint32_t parent; /* an index, or SLOW_CALL_NONE for the slow call itself */
    uint32_t depth;  /* 0 for that */
    uint64_t calls, duration_ns;
    uint64_t own_ns; /* outside those of its callees that are here */
};

struct quick_callees {
    VECTOR(struct quick_callee) all; /* depth first, the longest of each caller's first */
    uint64_t duration_ns;            /* of those at depth 0 */
};

void quick_callees_init(struct quick_callees *callees, const struct profile *profile,
                        const struct profile_call *call);
void quick_callees_deinit(struct quick_callees *callees);

/* Gives such a trace the metric `slow-time`, whose spans tell which slow call was the innermost at
 * each moment. Whatever draws or filters samples by their time then does so for slow calls.
 * Those of a call whose end was not seen have the leaf [unfinished].
 * A backdrop has no spans: they would fill every gap. */
void slow_calls_add_metric(struct profile *profile);
