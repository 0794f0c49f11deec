/* Finds code that may forbid its thread the processor's clock where the agent cannot see it: by a
 * system call that does not go through the shared C library. The next timed hook would fault. */
#pragma once

#include "binary/binary.h"

/* Whether a function has the numbers for such a call, and makes a system call or leads to one. */
bool clock_risk_is_in(struct binary *binary);
