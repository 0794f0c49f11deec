/* Notices that a program is about to confine itself with seccomp, after which any system call of
 * the agent's may be fatal to it. The wrapper of syscall() that this takes also leads to the rest
 * of retreat.h. */
#pragma once

#include <stdbool.h>

#include "agent/common/visibility.h"

enum { CONFINEMENT_ARGUMENTS = 6 };

extern HIDDEN _Atomic enum confinement {
    CONFINEMENT_NONE,
    CONFINEMENT_POSSIBLE, /* the process has given up new privileges */
    CONFINEMENT_FILTER,
} confinement;

/* Makes the call as it is. */
long confinement_call(long number, const long *words);

/* These go around a call of setrlimit or, if it has a process ID, of prlimit. */
void confinement_before_limit(bool has_pid, const long *words);
void confinement_after_limit(void);
