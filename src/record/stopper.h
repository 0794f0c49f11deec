/* Samples one thread by stopping it, which lets a walk read a stack of any size.
 *
 * The thread is traced, and a perf event of its own sends it a signal while it is in user mode. The
 * signal's delivery is the stop: it comes at the sampled instruction, and never in a system call.
 * The signal is ignored by default, so the thread runs on even if backstay is killed.
 *
 * Each stopper has a thread of its own, because a tracer can let go without stopping its tracee
 * only by ending. */
#pragma once

#include <signal.h>

#include "record/counter.h"
#include "record/event.h"

enum { STOPPER_SIGNAL = SIGURG };

struct stopper;

enum stopper_state {
    STOPPER_STARTING,
    STOPPER_WORKING,
    STOPPER_REFUSED,  /* the thread cannot be traced */
    STOPPER_HINDERED, /* it often blocks the signal, so stops would miss part of what it does */
    STOPPER_ORPHANED, /* the thread has ended */
};

/* Whether stops can stand for the counter's samples. */
bool stopper_serves(const struct counter *counter);

/* The handler gets captures whose stack is the live memory, on the stopper's thread, while the
 * traced thread waits. A stop that the thread put off, by blocking the signal, has no registers.
 * Each has the metric of the counter that caused it. The counters must outlive the stopper. Returns
 * NULL if no thread can be started. */
struct stopper *stopper_start(pid_t tid, const struct counters *counters, uint64_t period_ns,
                              struct event_handler handler);

enum stopper_state stopper_state(const struct stopper *stopper);

/* Whether it was already working at that time. */
bool stopper_covers(const struct stopper *stopper, uint64_t time_ns);

/* How many periods pass between stops: enough for them to cost the thread little. */
unsigned stopper_periods(const struct stopper *stopper);

/* Asks it to let go. If it has done so, or once it has if `wait` is set, frees it and returns true.
 * Its handler may run until then. */
bool stopper_end(struct stopper *stopper, bool wait);
