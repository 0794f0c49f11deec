/* Writes stacks to the profile as samples, and counts them. */
#pragma once

#include "target/unwinder.h"

struct sample_tally {
    uint64_t count;                /* of the first metric; one of several periods counts for each */
    uint64_t weight, whole_weight; /* likewise */
    uint64_t periods;              /* the weight of `samples` */
};

struct sample_log {
    struct images *images;
    uint64_t start_ns;
    struct sample_tally tally;
    int periods_metric;    /* the number of `samples`, or -1 */
    uint16_t first_metric; /* the profile's number for what is metric 0 here */
    /* If set, hears of each sample of that metric, as it was put. */
    void (*on_periods)(void *context, struct thread *thread, struct profile_sample sample);
    void *context;
    /* The last stack from its root. The next mostly shares much of it, which then costs little. */
    VECTOR(struct logged_frame) path;
};

void sample_log_add(struct sample_log *log, struct thread *thread, uint64_t time_ns,
                    const struct sampled_stack *stack, uint16_t metric, uint64_t weight);

/* The same in two steps. The first gives a sample its node and its ending; a stack may have no
 * frames. The second takes one whose time is by clock_now_ns, and sets its thread. */
struct profile_sample sample_log_place(struct sample_log *log, const struct sampled_stack *stack);
void sample_log_put(struct sample_log *log, struct thread *thread, struct profile_sample sample);

/* The profile's number for it. */
uint32_t sample_log_thread(struct sample_log *log, struct thread *thread);

void sample_log_deinit(struct sample_log *log);
