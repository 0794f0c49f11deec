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

/* Unless the caller's stack is known to have plenty of room. */
bool aside_is_needed(void);

/* Sets the blocked signals, those of the C library too, and returns what they were. */
uint64_t aside_set_mask(uint64_t mask);

/* Calls the function on the side stack. All signals must be blocked. */
void aside_run(struct aside *aside, void (*function)(void *), void *argument);

void aside_start(void);
