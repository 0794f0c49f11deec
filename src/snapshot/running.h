/* Gets one stack of each of some running threads, whose registers only a sample can give. If the
 * kernel's copy of a stack is too short, the thread is held as in a recording. */
#pragma once

#include "sample/source.h"
#include "target/target.h"

/* A zeroed one takes no samples. */
struct running {
    struct target *target;
    struct source source;
    uint64_t since_ns; /* earlier samples are ignored */
    ID_MAP(struct running_thread) threads;
};

/* The list ends with a 0. */
MUST_CHECK struct error *running_init(struct running *running, struct target *target,
                                      const pid_t *tids);

/* Leaves it zeroed. */
void running_deinit(struct running *running);

/* Waits a moment, and takes the samples so far. */
void running_take_samples(struct running *running);

/* NULL if the thread has had no sample. One that is cut may yet give way to another. */
const struct sampled_stack *running_stack(const struct running *running, pid_t tid);

/* Whether a later sample is likely to give a better one. */
static inline bool running_can_improve(const struct sampled_stack *stack)
{
    return sampled_stack_needs_hold(stack) || stack->ending == ENDING_RUNTIME_UNSOUND;
}
