/* Interrupts a thread that spends too long in a library which has no limit of its own. One alarm is
 * set at a time; other threads wait for their turn. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Set the first two members. */
struct cpu_alarm {
    void (*ring)(void *context); /* runs in a signal handler, and may jump out of it */
    void *context;
    timer_t timer;
    struct sigaction old_action;
    sigset_t old_mask;
};

/* Rings whenever this thread has used another `period_ns`, which is below a second, of CPU time.
 * False if the system has no timer to give. */
bool cpu_alarm_set(struct cpu_alarm *alarm, uint64_t period_ns);

/* Puts the thread's signals back as they were, also after a jump. */
void cpu_alarm_clear(struct cpu_alarm *alarm);
