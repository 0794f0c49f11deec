/* Where the calling thread's own stack is. Safe in a signal handler, but for the first function. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/common/visibility.h"

extern HIDDEN _Thread_local struct own_stack {
    uint64_t floor, top;  /* it is between these, and reaches the top */
    uint64_t proven;      /* it is known to reach down to here */
    uint64_t granted;     /* a stack pointer from here up is known to be on it */
    bool has_inner_stack; /* an array on it has served as another stack */
} own_stack;

/* One of these starts each thread. The second takes its outermost frame, and its stack's size. */
void own_stack_bound_first(void);
void own_stack_bound_other(uint64_t frame, size_t size);

/* Three answers to whether an address is on the calling thread's own stack. The first goes by
 * generous bounds, and the second by cautious ones, from which all up to the top can be read. The
 * third asks the kernel about what lies between. */
bool own_stack_may_hold(uint64_t address);
bool own_stack_surely_holds(uint64_t address);
bool own_stack_holds(uint64_t address);

/* Says that the calling thread is about to make this memory unreadable. */
void own_stack_notice_guard(const void *start, size_t size);

/* Says that the thread may come to run on this stack. */
void own_stack_notice_other(const stack_t *stack);
