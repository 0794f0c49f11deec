/* Writes stacks to the profile as samples, and counts them. */
#pragma once

#include "record/unwinder.h"

struct sample_log {
    struct images *images;
    uint64_t start_ns;
    uint64_t weight, whole_weight;
    /* The last stack from its root. The next mostly shares much of it, which then costs little. */
    VECTOR(struct logged_frame) path;
};

/* `weight` is the number of periods for which the stack stands. */
void sample_log_add(struct sample_log *log, struct thread *thread, uint64_t time_ns,
                    const struct sampled_stack *stack, uint64_t weight);

void sample_log_deinit(struct sample_log *log);
