/* The ways out of a hook, to ordinary code and to the kernel. */
#pragma once

#include "agent/tracer/state.h"

/* Maps side stacks for more than one thread at a time, and unmaps them. */
void aside_reserve(void);
void aside_give_back(void);

/* Runs a function that may use libc, any register and much stack, wherever the hook was called:
 * on a stack of the agent's, with signals blocked and hooks muted. Keeps errno, and charges the
 * time to nobody. That takes system calls: if the gate is closed, the agent leaves instead. */
void agent_run_aside(void (*function)(void *), void *argument);

/* For a caller that is an ordinary function: only mutes the hooks, and keeps errno. */
void agent_run_muted(void (*function)(void *), void *argument);

/* Stops counting in this process, and tells the recorder why. Hooks that are under way go on. */
void agent_leave_process(enum channel_retreat reason);

/* Asks the kernel, so it is slow. If the gate is closed, the agent leaves instead. */
bool agent_is_readable(uintptr_t address);
