/* The engine handles every signal that the program does, and those of faults. Its handler only
 * keeps the signal and gets the thread to the dispatcher, at a place where all registers are the
 * program's; signals_deliver then starts the program's handler.
 *
 * The kernel's mask is the program's, except while a thread is quiet or has a signal. */
#pragma once

#include "count/engine/thread.h"

/* For a new program, which inherits only which signals are ignored. */
void signals_init(struct process *process);

/* For a new thread, which is quiet: gives it the stack for the engine's handler. */
void signals_begin_thread(struct thread *thread, void *stack, size_t size);

/* Blocks all but faults, so that machine_copy works and nothing interrupts. Returns false, and
 * does nothing, if the thread has a signal. */
bool signals_begin_quiet(struct thread *thread);

/* Gives the thread the mask that it keeps. */
void signals_end_quiet(struct thread *thread);

/* Blocks faults too, for a quiet thread that is about to end or to make another. */
void signals_block_all(void);

/* Has the kernel ignore the faults that the program does, before an exec; or handle them again. */
void signals_pass_on_ignored(const struct process *process, bool passes);

/* For a thread that has a signal. If it is now in a handler, gives the address that this returns
 * to, and otherwise 0. */
uint64_t signals_deliver(struct thread *thread);

/* System calls, for a quiet thread. */
long signals_set_action(struct thread *thread, long call, const uint64_t arguments[6]);
long signals_set_stack(struct thread *thread, long call, const uint64_t arguments[6]);
void signals_return(struct thread *thread);
