/* How this kernel runs the timers of CPU time that the signal sampler relies on. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/id_map.h"

/* Whether a timer of user time can send its signal during a system call. It takes a kernel that
 * measures that time exactly, so that the timer falls due between ticks, and that fires it at the
 * next tick wherever the thread is, not on its return to user mode. True if that is not known. */
bool cpu_timers_may_interrupt_calls(void);

/* Fails if it can. The signal sampler is then used only by someone who asks for it. */
MUST_CHECK struct error *cpu_timers_check_harmless(void);

/* The timers count ticks, and a process that shares its processor gets more or fewer of those than
 * its time is worth. An agent cannot read the exact clock without a system call, so the recorder
 * does, and spreads the difference over the process's samples, but gives no thread more than it has
 * run. A zeroed one is ready. */
struct cpu_timers_drift {
    ID_MAP(struct cpu_timers_process) processes;
    uint64_t cpu_ns;    /* of all processes, when each was last looked at */
    uint64_t missed_ns; /* user time for which the thread that ran got no tick */
};

/* The periods that a sample is worth, which may be 0. The process's clocks are read once for each
 * value of `round`. */
uint64_t cpu_timers_correct(struct cpu_timers_drift *drift, pid_t pid, pid_t tid, uint64_t round,
                            uint64_t periods, uint64_t period_ns);

/* For a thread, and for a process, that has ended or whose ID is now another's. */
void cpu_timers_forget_thread(struct cpu_timers_drift *drift, pid_t pid, pid_t tid);
void cpu_timers_forget(struct cpu_timers_drift *drift, pid_t pid);

void cpu_timers_drift_deinit(struct cpu_timers_drift *drift);
