/* Where the host's hook stubs meet the agent. A stub saves what its caller needs kept, and tells
 * the agent where it was called from.
 *
 * What the stubs call is compiled to use general registers alone. It reaches other code, such as
 * libc, only through hook_call_preserving. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The place on the stack of a function that has been entered. */
struct hook_frame {
    uintptr_t slot;      /* the address of its return address */
    uintptr_t caller_fp; /* its caller's frame pointer */
};

/* What finding a frame's caller takes. */
struct hook_registers {
    uintptr_t sp, fp;
};

extern const struct arch *const hook_arch;

/* For the trampoline of a patched entry; not callable from C. The trampoline steps over the red
 * zone, pushes the function's address and calls this, which takes the address off again. All
 * registers, the status flags and errno are kept. */
void hook_patched_entry(void);

/* Calls a function on the stack that ends at `stack_end`, and keeps the floating-point and vector
 * registers from it. */
void hook_call_preserving(void (*function)(void *), void *argument, void *stack_end);

/* A system call that touches neither errno nor code that might be patched. */
long hook_system_call(long number, long first, long second, long third, long fourth);

/* A fast clock, steady and the same on all processors, in a unit of its own. */
static inline uint64_t hook_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* Adds one in a single instruction, which no signal can split. Not for two threads. */
static inline void hook_increment(uint64_t *counter) // NOLINT(readability-non-const-parameter)
{
    __asm__("incq %0" : "+m"(*counter) : : "cc");
}

/* Replaces 16 aligned bytes at once, for all threads, if they are still as expected. */
static inline bool hook_replace_pair(void *pair, const uint64_t expected[2],
                                     const uint64_t fresh[2])
{
    bool is_replaced;
    uint64_t low = expected[0], high = expected[1];
    __asm__ volatile("lock cmpxchg16b (%3)"
                     : "=@ccz"(is_replaced), "+a"(low), "+d"(high)
                     : "r"(pair), "b"(fresh[0]), "c"(fresh[1])
                     : "memory");
    return is_replaced;
}

/* The rest is the agent's. All of it is safe in a signal handler, and keeps errno. `hook_return` is
 * where the function's call to the hook returns, and `registers` are what it will have there. */

/* A function without an exit hook has been entered. */
void agent_enter_patched(uintptr_t function, struct hook_frame frame);
void agent_enter_before_prologue(uintptr_t hook_return, struct hook_frame frame);
void agent_enter_after_prologue(uintptr_t hook_return, struct hook_registers registers);

/* The hooks of -finstrument-functions. */
void agent_enter(uintptr_t function, uintptr_t return_address, uintptr_t hook_return,
                 struct hook_registers registers);
void agent_leave(uintptr_t function, uintptr_t return_address, uintptr_t hook_return,
                 struct hook_registers registers);
