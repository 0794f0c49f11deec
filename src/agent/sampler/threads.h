/* Follows the threads of a process from their start to their end. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "channel/mailbox.h"

/* Once for each program, before the rest. */
void threads_prepare(void);

/* Says where the calling thread's stack is: `size` at most, below its outermost frames. */
void threads_bound_stack(uint64_t outer_frame, uint64_t size);

/* Tells the recorder of the calling thread, by MAIL_EXEC or MAIL_FORK, and starts to sample it. */
void threads_enter(enum mail_kind kind, pid_t parent_tid);

/* Whether an address is on the calling thread's own stack. Safe in a signal handler. */
bool threads_reaches_top(uint64_t sp);

/* Says that the thread may come to run on this stack. */
void threads_notice_stack(const stack_t *stack);
