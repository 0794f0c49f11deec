/* The two things that a program can do, beneath the C library, that would make sampling fatal to
 * it: reset the agent's signal, and forbid itself the agent's system calls. */
#pragma once

#include <stdbool.h>

/* Whether the program has started under a seccomp filter that the recorder does not have. Makes
 * only the system calls that its loader has just made. */
bool confinement_is_inherited(void);
