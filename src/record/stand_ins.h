/* The cut samples of one thread that wait for a whole stack.
 *
 * Holds are tried for a fair draw of them (hold/pace.h), and each one tried stands for those that
 * were skipped before it. But whether a hold then fails does depend on the sample: on the size of
 * its copy, and on whether it is in the kernel. So the weight of a failure goes to a sample that is
 * like it in both. If there is none near in time, or many fail in a row, they stay broken. Stacks
 * are never spliced. */
#pragma once

#include "log/log.h"

struct stand_ins {
    struct log *log;
    struct thread *thread;
    VECTOR(struct waiting_sample) waiting;
    VECTOR(struct stand_in) recent; /* the last of each kind */
    unsigned tries;                 /* of holds, since one gave a stack */
};

/* Logs what is still waiting. */
void stand_ins_deinit(struct stand_ins *stand_ins);

/* Has a sample wait. Its stack says why it is broken, in case it stays so. With `is_simultaneous`,
 * the thread has not run since the sample before, and one hold serves both. */
void stand_ins_add(struct stand_ins *stand_ins, const struct event *sample,
                   const struct sampled_stack *stack, bool is_simultaneous);

/* The next three are for the hold of the sample that was added last. */

/* It was skipped, or failed. */
void stand_ins_take_miss(struct stand_ins *stand_ins, const struct hold *hold);

/* It was not even tried, and for a reason other than chance. Logs the sample as broken. */
void stand_ins_give_up(struct stand_ins *stand_ins, enum ending ending);

/* It gave this stack. Returns false, and takes it as a miss, if that contradicts the sample's. */
bool stand_ins_take_stack(struct stand_ins *stand_ins, const struct hold *hold,
                          const struct sampled_stack *stack);

/* Logs the samples that have waited too long by then. */
void stand_ins_review(struct stand_ins *stand_ins, uint64_t now_ns);

/* Logs all, and forgets the stand-ins, so that nothing refers to images or to the profile. */
void stand_ins_flush(struct stand_ins *stand_ins);
