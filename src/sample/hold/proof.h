/* Decides whether a copy shows a thread's memory as it was at a sample. It does if the thread was
 * on no CPU while the copy was made, and had run none of its own instructions since the sample.
 *
 * The kernel's notices of switches show the first. Where the kernel may be sampled, the registers
 * with which the thread left its CPU show the second. Failing that, it must have been preempted as
 * soon after the sample as the machine can do it, and the top of its stack must be unchanged. */
#pragma once

#include "sample/hold/exchange.h"

enum { HOLD_DELAYS = 32, HOLD_DELAY_CLASSES = 4 };

/* How long it took, in recent samples, until the thread left its CPU. */
struct hold_delays {
    uint32_t ns[HOLD_DELAYS];
    size_t count; /* of all so far */
    uint64_t longest_prompt_ns;
};

struct hold_proof {
    VECTOR(struct hold_trial) trials;
    struct hold_delays delays[HOLD_DELAY_CLASSES]; /* by how much stack the kernel had to copy */
};

void hold_proof_deinit(struct hold_proof *proof);

/* Events and reports are to be given in the order of time. */

/* For a capture that wakes the reader of that CPU. */
void hold_proof_take_sample(struct hold_proof *proof, const struct event *sample, int cpu);

/* For a switch, the capture that goes with one, or a loss of captures. */
void hold_proof_take_evidence(struct hold_proof *proof, const struct event *event);

bool hold_proof_judge(struct hold_proof *proof, const struct hold_report *report);
