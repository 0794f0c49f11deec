/* Keeps the agent's work, which takes kilobytes of stack, off a stack that may not have them. */
#pragma once

#include <ucontext.h>

#include "agent/watch/watch.h"

enum { ASIDE_STACK_SIZE = 64 << 10 };

/* For one call at a time. */
struct aside {
    _Alignas(16) char stack[ASIDE_STACK_SIZE];
    bool is_in_use;
    ucontext_t origin; /* while it is in use: a frame on the stack that the thread has left */
};

/* Calls the function in place if that is known to be safe, and otherwise on the side stack, with
 * all signals blocked. Keeps errno if the function does. */
void aside_run(struct aside *aside, void (*function)(void *), void *argument);

void aside_start(void);
