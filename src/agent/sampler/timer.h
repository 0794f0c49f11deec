/* The timer that interrupts each thread, and the signal's handler.
 *
 * The signal is the one that the C library keeps for making all threads change their user. The
 * library leaves it out of every set and mask, and lets no program handle it. So it can be neither
 * blocked nor waited for, and all signals that the program can name remain its own.
 *
 * The timer counts the kernel's ticks in user mode, and so never expires in a system call: no call
 * is interrupted or restarted, and no signal of the program's loses its effect on one. For the
 * kernels that do not count so, see linux/cpu_timers.h.
 *
 * The signal says how many periods have passed, so the handler needs no clock. As a rule it makes
 * no system call but the one that ends it, and survives a seccomp filter that the agent has not
 * seen. A process with an interpreter is the exception: see foreign_calls.h.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TIMER_SIGNAL = 33 };
#define TIMER_SIGNAL_BIT (UINT64_C(1) << (TIMER_SIGNAL - 1))

/* What rt_sigaction takes. */
struct kernel_action {
    void *handler;
    unsigned long flags;
    void *restorer;
    uint64_t mask;
};

/* Once for each program, before the rest. */
void timer_prepare(void);

/* Takes the signal back from a handler that has been installed since, which goes on getting what is
 * not the timer's. The C library installs one when it makes its first thread. */
void timer_claim_signal(void);

/* Takes the place of rt_sigaction for the signal: the handler will get what is not the timer's. */
void timer_share_signal(const struct kernel_action *action);

/* Lets the signal through to the calling thread. */
void timer_unblock(void);

/* Whether the process's 'ulimit -i', for which timers count, can spare that many more. */
bool timer_fits_limit(size_t more);

/* For the calling thread. Each does nothing if that is already so. */
void timer_start(void);
void timer_stop(void);

/* The gate must be closed. */
void timer_stop_all(void);

/* For the child of a fork, which has none. */
void timer_forget_all(void);
