/* Turns the addresses that the kernel found by following frame pointers into a stack. All are kept
 * as they are, but the stack counts as whole only if the binaries' tables bear it out. */
#pragma once

#include "target/target.h"

/* Set the images, and zero the rest. */
struct call_chains {
    struct images *images;
    VECTOR(struct walk_frame) frames;
    struct map links; /* what the tables said, by frame */
};

/* The user's addresses start with the leaf. The result's frames last until the next call. */
struct sampled_stack call_chains_take(struct call_chains *chains, const struct process *process,
                                      const struct capture *capture, const uint64_t *addresses,
                                      size_t count);

void call_chains_deinit(struct call_chains *chains);
