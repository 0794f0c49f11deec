/* Lets an agent step aside from a process whose other threads may be at work in it. They pass the
 * gate before they make a system call, or touch memory that the agent might give back. Passing it
 * calls nothing, and is safe in a signal handler. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "agent/common/visibility.h"
#include "base/macros.h"

extern HIDDEN _Atomic bool gate_is_closed;

/* What the process has done that may make a system call fatal. */
extern HIDDEN _Atomic enum confinement {
    CONFINEMENT_NONE,
    CONFINEMENT_POSSIBLE, /* it has given up new privileges */
    CONFINEMENT_FILTER,
} confinement;

/* False if it is closed. Otherwise gate_leave must follow. */
bool gate_enter(void);
void gate_leave(void);

/* Waits until all who are inside now have left. Returns false if they never do: a handler may have
 * jumped away from there. */
bool gate_await(void);

/* Closes it for good, and does the same. */
bool gate_close(void);

/* One thread at a time may decide to step aside, and do so. The next waits without a system call,
 * which the first may be about to forbid; and not for ever, since a handler may have jumped away.
 */
void gate_take_turn(void);
void gate_end_turn(void);

/* For the child of a fork, which lacks the threads that were inside. */
void gate_forget_others(void);

static inline void gate_leave_if(const bool *has_entered)
{
    if (*has_entered)
        gate_leave();
}

/* Tries to enter for the rest of the scope, and declares a variable that says whether it has. */
#define GATE_PASS(has_entered) AUTO(gate_leave_if) bool has_entered = gate_enter()
