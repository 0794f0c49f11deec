/* Accounts for all the time of every thread, on a CPU or off it.
 *
 * The kernel's notices of switches time each stretch on and off a CPU exactly, but give no stack.
 * Running time gets those of the samples of CPU time. A sleeper is looked at about once in a
 * period, and the look counts if the thread turns out to have slept through it. */
#pragma once

#include "record/wall_spans.h"
#include "target/sleeper.h"

struct wall {
    struct wall_metric metric;
    uint64_t next_look_ns; /* UINT64_MAX while time does not count */
    uint64_t heard_ns;     /* the time of the latest switch */
};

/* Has the log tell it of running time. Threads count from their birth or their exec. */
void wall_init(struct wall *wall, struct log *log, uint16_t metric, uint64_t period_ns,
               bool sees_kernel);

/* Time counts from now on. What each thread is doing has yet to be found out. */
void wall_start(struct wall *wall, uint64_t now_ns);

/* Logs all time up to then, which the events must have reached, and stops counting. */
void wall_stop(struct wall *wall, uint64_t until_ns);

/* Whether the capture only tells the registers with which a thread leaves its CPU. */
static inline bool wall_owns(const struct wall *wall, const struct capture *capture)
{
    return wall->metric.log && capture->metric == wall->metric.number;
}

/* To be given every event before the tasks have it, so that time goes to a thread under the name
 * that it had then. */
void wall_expect_event(struct wall *wall, const struct event *event);

/* To be given every event, after the tasks have had it. */
void wall_take_event(struct wall *wall, const struct event *event);

/* If it is time, looks at the threads off a CPU whose stacks are not known. Returns the next time.
 */
uint64_t wall_look(struct wall *wall);

/* Takes what such a look has found. */
void wall_take_look(struct wall *wall, struct thread *thread, const struct sleeper *sleeper);

/* Logs the sleeps and runs that are still going on up to then, which the events must have reached.
 */
void wall_catch_up(struct wall *wall, uint64_t until_ns);

/* Logs what is left of a thread that has ended. */
void wall_forget(struct thread *thread, uint64_t end_ns);
