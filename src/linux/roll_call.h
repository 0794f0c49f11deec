/* Finds out which processes have ended. An agent cannot say: it may be killed, or left behind by
 * _exit or by an exec. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/map.h"
#include "base/vector.h"

/* A zeroed one is empty. */
struct roll_call {
    VECTOR(struct roll_call_entry) living;
    struct map is_listed; /* by process ID */
    VECTOR(pid_t) ended;  /* as of the last time that it was taken */
};

/* Accepts one that is listed, and a fork's stand-in. */
void roll_call_add(struct roll_call *roll_call, pid_t pid);

/* Moves to `ended` the processes that have, and the stand-ins whose fork must have failed: all of
 * them, the last time. */
void roll_call_take(struct roll_call *roll_call, bool is_last);

void roll_call_deinit(struct roll_call *roll_call);
