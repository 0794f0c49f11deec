/* Reads the stack of a sleeping thread without stopping or waking it. /proc gives its stack pointer
 * and its address, and no other register. Nothing here knows whether it slept on meanwhile. */
#pragma once

#include "target/unwinder.h"

struct sleeper {
    char state[64]; /* the name of a frame, such as "[sleeping in futex]" */
    struct sampled_stack stack;
    uint64_t read_ns; /* all of this is true if the thread did not run before that time */
};

/* False if the thread is not asleep. The registers with which it last left a CPU fill in the
 * others, if any are known. The frames last as those of unwinder_run do. */
bool sleeper_read(struct sleeper *sleeper, struct unwinder *unwinder, const struct thread *thread,
                  const struct registers *parting);
