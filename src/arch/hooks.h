/* Where the host's hook stubs meet the agent. A stub saves what its caller needs kept, and tells the
 * agent where it was called from.
 *
 * What the stubs call is compiled to use general registers alone. It reaches other code, such as
 * libc, only through hook_call_preserving. */
#pragma once

#include <stdint.h>

/* The place on the stack of a function that has been entered. */
struct hook_frame {
    uintptr_t slot;      /* the address of its return address */
    uintptr_t caller_fp; /* its caller's frame pointer */
};

/* For the trampoline of a patched entry; not callable from C. With the stack as the function's
 * caller left it, the trampoline pushes the function's address and calls this, which takes the
 * address off again. All registers, the status flags and errno are kept. */
void hook_patched_entry(void);

/* Calls a function, and keeps the floating-point and vector registers from it. */
void hook_call_preserving(void (*function)(void *), void *argument);

/* The rest is the agent's. */

/* A function without an exit hook has been entered. Safe in a signal handler, and keeps errno. */
void agent_enter_patched(uintptr_t function, struct hook_frame frame);

/* The same, for a function that is known only by where its call to the hook returns. */
void agent_enter_profiled(uintptr_t hook_return, struct hook_frame frame);
