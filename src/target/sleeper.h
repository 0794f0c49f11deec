/* Reads the stack of a live thread that sleeps, without stopping or waking it. /proc gives its
 * stack pointer and its address, and no other register. Nothing here knows whether it slept on
 * meanwhile. */
#pragma once

#include "linux/proc.h"
#include "target/target.h"

struct sleeper {
    const char *state; /* "sleeping", "blocked" or "stopped" */
    struct proc_wait wait;
    struct sampled_stack stack;
    uint64_t read_ns; /* all of this is true if the thread did not run before that time */
    bool is_stopped;
};

/* False if the thread is not asleep. The registers with which it last left a CPU fill in the
 * others, if any are known. The frames last as those of target_unwind do. */
bool sleeper_read(struct sleeper *sleeper, struct target *target, struct thread *thread,
                  const struct registers *at_switch);
