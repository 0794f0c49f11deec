/* Finds out which processes have ended. An agent cannot say: it may be killed, or left behind by
 * _exit or by an exec. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/map.h"
#include "base/vector.h"

/* A zeroed one is empty. */
struct exit_poll {
    VECTOR(struct exit_poll_entry) living;
    struct map is_listed; /* by process ID */
    VECTOR(pid_t) ended;  /* as of the last check */
};

/* Accepts one that is listed, and a fork's stand-in. */
void exit_poll_add(struct exit_poll *exit_poll, pid_t pid);

/* Moves to `ended` the processes that have, and the stand-ins whose fork must have failed: all of
 * them, the last time. */
void exit_poll_check(struct exit_poll *exit_poll, bool is_last);

void exit_poll_deinit(struct exit_poll *exit_poll);
