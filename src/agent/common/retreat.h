/* What a program can do that makes an agent a danger to it. Each agent defines these functions, and
 * the wrappers in confinement.c call them, all but the last in one thread at a time. They keep
 * errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum retreat_cause {
    RETREAT_NO_NEW_PRIVILEGES, /* the step before a filter, which may then be installed unseen */
    RETREAT_FILTER,
    RETREAT_NO_CLOCK, /* reading the processor's clock will fault, as in seccomp's strict mode */
};

/* False after a vfork, when the agent's variables are still the parent's. */
bool retreat_is_possible(void);

/* From its return on, no thread makes a system call for the agent. If the gate is closed already,
 * it makes none itself. */
void retreat_before_confinement(enum retreat_cause cause);

/* The process may have lowered a limit of which the agent takes a share, or be about to limit its
 * address space to `coming_space`. */
void retreat_review_limits(uint64_t coming_space);

/* Makes a call of syscall() or prctl() that concerns signals or a thread's name. */
long retreat_pass_call(long number, const long *words);
