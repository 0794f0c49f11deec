/* Follows the threads of a process from their start to their end. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "channel/mailbox.h"

/* Once for each program, in its first thread, before the rest. */
void threads_prepare(void);

/* Tells the recorder of the calling thread, by MAIL_EXEC or MAIL_FORK, and starts to sample it. */
void threads_enter(enum mail_kind kind, pid_t parent_tid);

/* Tells the recorder the calling thread's name. */
void threads_tell_name(void);

/* Three answers to whether an address is on the calling thread's own stack, all safe in a signal
 * handler. The first goes by generous bounds, and the second by cautious ones, from which all up to
 * the top can be read. The third asks the kernel about what lies between. */
bool threads_may_own(uint64_t address);
bool threads_is_granted(uint64_t address);
bool threads_reaches_top(uint64_t address);

/* Says that the calling thread is about to make this memory unreadable. */
void threads_notice_guard(const void *start, size_t size);

/* Says that the thread may come to run on this stack. */
void threads_notice_stack(const stack_t *stack);
