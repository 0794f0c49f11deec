/* How far a profile can be trusted. Weights are those of one metric, before any filter. */
#pragma once

#include "profile/profile.h"

enum unseen_cause {
    UNSEEN_KERNEL,        /* which the recorder was not allowed to sample */
    UNSEEN_FIRST_PERIODS, /* a thread's first sample comes only after a whole period */
    UNSEEN_UNFOLLOWED,    /* these two as in the totals */
    UNSEEN_BETWEEN_TICKS,
    UNSEEN_UNEXPLAINED,
    UNSEEN_CAUSES
};

/* CPU time that the program used and no sample, kept or lost, stands for. */
struct unseen_time {
    uint64_t kernel_ns, other_ns;
    uint64_t cause_ns[UNSEEN_CAUSES]; /* they add up to those two */
    enum unseen_cause main_cause;
};

/* Needs no loaded profile: `weight` is the sum over all samples. A part that is too small to tell
 * from rounding is 0. */
struct unseen_time trust_unseen_time(const struct profile_origin *origin,
                                     const struct profile_totals *totals, uint64_t weight);

/* The weight of some of the stacks. The lists below are the heaviest first. */
struct trust_share {
    uint64_t weight;
    uint32_t subject; /* what they have in common: see each list */
    uint32_t detail;
};

struct trust_shares {
    VECTOR(struct trust_share) all;
    struct map numbers;
};

struct trust {
    uint16_t metric;
    uint64_t samples; /* in the file */
    uint64_t taken;   /* for which those stand: one that weighs several periods counts for each */
    /* For a metric of calls these two count the calls, `call_ns` is all their time, and the rest
     * is 0. */
    uint64_t weight, whole_weight, call_ns;
    struct unseen_time unseen;
    struct trust_shares reasons; /* the subject is an ending */
    struct trust_shares breaks;  /* an ending; the detail is the outermost function */
    /* By profile_step: the stacks that needed such a step, and (the subject) in which binaries. A
     * stack counts once for each. Nothing is listed for PROFILE_STEP_TABLE. */
    uint64_t step_weights[PROFILE_STEP_KINDS];
    struct trust_shares step_binaries[PROFILE_STEP_KINDS];
};

/* The profile must come from profile_load. Lost samples, damage and notes are in the profile. */
void trust_init_for(struct trust *trust, const struct profile *profile, uint16_t metric);

/* For the default metric. */
static inline void trust_init(struct trust *trust, const struct profile *profile)
{
    trust_init_for(trust, profile, 0);
}

/* Accepts a zeroed struct. */
void trust_deinit(struct trust *trust);

/* As JSON spells it. */
const char *trust_step_name(enum profile_step step);
