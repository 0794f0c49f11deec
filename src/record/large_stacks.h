/* Decides what becomes of the samples of threads whose stacks outgrow the kernel's copy.
 *
 * Such a thread gets a stopper, which samples it less often. Its ordinary samples go on, but are
 * held back, and each stop takes the place of those since the one before, with their weight. So
 * deep and shallow stacks keep their true shares, and if stops fail to come no time goes missing.
 * Each metric has stops of its own.
 */
#pragma once

#include "record/sample_log.h"
#include "record/stopper.h"

struct large_stacks {
    struct sample_log *log;
    const struct counters *counters;
    uint64_t period_ns;
    bool may_stop;
    struct event_handler on_stop;
    uint64_t stop_count;
    uint64_t overhead_ns; /* the sampled CPU time that threads spent on being stopped */
    VECTOR(struct stopper *) dismissed; /* asked to end */
};

/* Takes every ordinary sample, and logs it now, later, or through a stop. */
void large_stacks_take_sample(struct large_stacks *large, struct thread *thread,
                              const struct event *event, struct sampled_stack stack);

/* To be called when a stop begins, before the samples that led up to it are taken. */
void large_stacks_begin_stop(struct thread *thread, const struct registers *registers);

/* Whether a stop of this thread has samples to stand for. */
bool large_stacks_awaits_stop(const struct thread *thread, uint16_t metric);

void large_stacks_take_stop(struct large_stacks *large, struct thread *thread,
                            const struct event *stop, const struct sampled_stack *stack);

/* For a stop that came too late to be a sample. */
void large_stacks_miss_stop(struct large_stacks *large, struct thread *thread);

/* Logs the thread's held samples as they are. */
void large_stacks_flush(struct large_stacks *large, struct thread *thread);

/* Lets the thread go if its stacks have been small for a while. */
void large_stacks_review(struct large_stacks *large, struct thread *thread, uint64_t now_ns);

void large_stacks_forget(struct large_stacks *large, struct thread *thread);

/* Frees the dismissed stoppers that have ended. With `wait` that is all of them, and their handlers
 * must be able to finish. */
void large_stacks_reap(struct large_stacks *large, bool wait);
