/* The program's signal handlers. One that asks for an alternate stack, in a thread that has set
 * none, must run on the thread's own stack; but the kernel finds the agent's side stack there. So
 * such a handler is installed behind a relay, which moves the signal's frame to where it belongs.
 * The program sees its own handler, flags and mask. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the first is a signal's number, and the kernel starts its handler at the address. Knows
 * only what was installed through the C library. Safe in a signal handler. */
bool handlers_starts_at(uint64_t number, uint64_t address);
