/* Writes stacks to the profile as samples, and counts them. */
#pragma once

#include "record/unwinder.h"

struct sample_tally {
    uint64_t count;                /* of all metrics; a sample of several periods counts for each */
    uint64_t weight, whole_weight; /* of the first metric */
    uint64_t periods;              /* the weight of `samples` */
};

struct sample_log {
    struct images *images;
    uint64_t start_ns;
    struct sample_tally tally;
    int periods_metric; /* the number of `samples`, or -1 */
    /* The last stack from its root. The next mostly shares much of it, which then costs little. */
    VECTOR(struct logged_frame) path;
};

void sample_log_add(struct sample_log *log, struct thread *thread, uint64_t time_ns,
                    const struct sampled_stack *stack, uint16_t metric, uint64_t weight);

void sample_log_deinit(struct sample_log *log);
