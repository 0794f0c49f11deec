/* Follows the threads of a process from their start to their end. */
#pragma once

#include <sys/types.h>

#include "channel/mailbox.h"

/* Once for each program, before the rest. */
void threads_prepare(void);

/* Says where the calling thread's stack is: `size` at most, below its outermost frames. */
void threads_bound_stack(uint64_t outer_frame, uint64_t size);

/* Tells the recorder of the calling thread, by MAIL_EXEC or MAIL_FORK, and starts to sample it. */
void threads_enter(enum mail_kind kind, pid_t parent_tid);
