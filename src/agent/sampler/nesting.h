/* Finds the contexts of the program's own signals, when the agent's has come on top of them.
 * Safe in a signal handler. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "agent/common/visibility.h"
#include "arch/arch.h"

/* Where each signal's handler starts, as far as it was installed through the C library. */
extern HIDDEN void *volatile nesting_handlers[NSIG];

/* A thread that waits for a processor collects signals, and then gets them all at once. The time
 * was spent beneath the handlers that have not yet begun: gives that context, and its registers. */
const ucontext_t *nesting_skip_unstarted(const ucontext_t *context, struct registers *registers);

/* If the stack pointer is on the alternate stack: the context that went there. Otherwise NULL. */
const ucontext_t *nesting_find_entry(const ucontext_t *context, uint64_t sp);
