/* The timer that interrupts each thread, and the signal's handler.
 *
 * The signal is the one that the C library keeps for making all threads change their user. The
 * library leaves it out of every set and mask, and lets no program handle it. So it can be neither
 * blocked nor waited for, and all signals that the program can name remain its own.
 *
 * The timer counts the kernel's ticks in user mode, and so never expires in a system call: no call
 * is interrupted or restarted, and no signal of the program's loses its effect on one. For the
 * kernels that do not count so, see record/cpu_timers.h. */
#pragma once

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

/* How much stack the kernel takes to deliver a signal. */
size_t timer_signal_frame_size(void);

/* Where a signal handler returns to. */
const uint8_t *timer_return_stub(void);

/* Takes the signal back from a handler that has been installed since, which goes on getting what is
 * not the timer's. The C library installs one when it makes its first thread. */
void timer_claim_signal(void);

/* For the calling thread. Each does nothing if that is already so. */
void timer_start(void);
void timer_stop(void);
