/* Where the host's hook stubs meet the agent. A stub saves what its caller needs kept, and tells
 * the agent where it was called from.
 *
 * What the stubs call is compiled to use general registers alone. It reaches other code, such as
 * libc, only through hook_call_preserving. */
#pragma once

#include "arch/host_traits.h"
#include "arch/patch_hooks.h"

/* What finding a frame's caller takes. */
struct hook_registers {
    uintptr_t sp, fp;
};

extern const struct hook_patches {
    /* For the code that the rewriter writes; not callable from C. Together they keep all registers,
     * the status flags and errno. */
    void (*stubs[PATCH_HOOKS])(void);
    /* Copies the number, and calls hooks as a timed function would: for measuring their cost. */
    void (*timed_copy)(uint32_t *to, const uint32_t *from);
} hook_patches;

/* Calls a function on the stack that ends at `stack_end`, and keeps the floating-point and vector
 * registers from it. */
void hook_call_preserving(void (*function)(void *), void *argument, void *stack_end);

/* A system call that touches neither errno nor code that might be patched. */
long hook_system_call(long number, long first, long second, long third, long fourth);

/* The rest is the agent's. All of it is safe in a signal handler, and keeps errno. `hook_return` is
 * where the function's call to the hook returns, and `registers` are what it will have there;
 * `caller` is what its caller will have at its own return address. */

/* A function without an exit hook has been entered. */
void agent_enter_patched(uintptr_t function, uintptr_t return_address,
                         struct hook_registers caller);
void agent_enter_before_prologue(uintptr_t hook_return, uintptr_t return_address,
                                 struct hook_registers caller);
void agent_enter_after_prologue(uintptr_t hook_return, struct hook_registers registers);

/* A function with patched exits has been entered, or is about to return or to jump away. If the
 * `target` of its jump is not 0, that may yet be a place in the same function. */
void agent_enter_timed(uintptr_t function, uintptr_t return_address, struct hook_registers caller);
void agent_leave_timed(uintptr_t target, uintptr_t return_address, struct hook_registers caller);

/* A frame goes on at that address, and whatever it had called is over. */
void agent_land(uintptr_t address, struct hook_registers registers);

/* The hooks of -finstrument-functions. */
void agent_enter(uintptr_t function, uintptr_t return_address, uintptr_t hook_return,
                 struct hook_registers registers);
void agent_leave(uintptr_t function, uintptr_t return_address, uintptr_t hook_return,
                 struct hook_registers registers);
