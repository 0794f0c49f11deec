/* Follows the threads of a process from their start to their end. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "channel/mailbox.h"

/* Once for each program, in its first thread, before the rest. */
void threads_prepare(void);

/* Whether it will learn of their ends. */
bool threads_can_follow(void);

/* Tells the recorder of the calling thread, by MAIL_EXEC or MAIL_FORK, and starts to sample it. */
void threads_enter(enum mail_kind kind, pid_t parent_tid);

/* Tells the recorder the calling thread's name. */
void threads_tell_name(void);
