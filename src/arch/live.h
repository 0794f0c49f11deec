/* The registers of this very thread, for libbackstay. Only the host's are compiled.
 *
 * Beside these, each architecture has the entry point backstay_walk in its entry.S. That passes its
 * arguments on to walk_from_caller, and after them the registers that its caller will have when it
 * returns. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "arch/arch.h"

void live_registers_from_context(const ucontext_t *context, struct registers *registers);

/* A signal's handler, and the frame that the kernel has made for it. */
struct live_handler {
    uintptr_t function, return_address;
    int number;
    siginfo_t *info;
    ucontext_t *context;
};

/* Changes the context of a running handler, so that its return starts the other as the kernel
 * would. */
void live_divert(ucontext_t *context, const struct live_handler *handler);

/* The return address of the function with which a context from makecontext is about to start. */
uint64_t live_return_of_new_context(const ucontext_t *context);
