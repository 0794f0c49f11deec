/* Sends the calling thread's registers and stack to the recorder. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

/* The context must be of a frame that is still on the stack. Safe in a signal handler, but may
 * change errno. Makes no system call if the thread is on its own stack, and the process has no
 * interpreter. Returns what that cost, in bytes that take as long to copy; or 0 if the mailbox has
 * no room. */
size_t capture_send(const ucontext_t *context, uint32_t metric, uint64_t weight);
