/* Sends the calling thread's registers and stack to the recorder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* The context must be of a frame that is still on the stack. Safe in a signal handler, but may
 * change errno. Returns false if the mailbox has no room. */
bool capture_send(const ucontext_t *context, uint32_t metric, uint64_t weight);
