/* How this kernel runs the timers of CPU time that the signal sampler relies on. */
#pragma once

#include <stdbool.h>

/* Whether a timer of user time can send its signal during a system call. It takes a kernel that
 * measures that time exactly, so that the timer falls due between ticks, and that fires it at the
 * next tick wherever the thread is, not on its return to user mode. True if that is not known. */
bool cpu_timers_may_interrupt_calls(void);
