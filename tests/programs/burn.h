/* Uses up a known amount of CPU time, nearly all of it in user mode. */
#pragma once

#include <stdbool.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

struct burn_deadline {
    long cpu_us, earliest_wall_us;
};

static volatile unsigned burn_sink;

static inline long burn_read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline long burn_clock_us(void)
{
    return burn_read_us(CLOCK_THREAD_CPUTIME_ID);
}

/* Whether the deadline on the thread's CPU clock is still ahead. Reading that clock lets the
 * scheduler end a turn early, so on a shared CPU, a thread that did so often would seldom run at a
 * tick, where the signal sampler looks. This reads it only once the wall clock allows for the end.
 */
static inline bool burn_goes_on(struct burn_deadline *deadline)
{
    long now_us = burn_read_us(CLOCK_MONOTONIC);
    if (now_us < deadline->earliest_wall_us)
        return true;
    long left_us = deadline->cpu_us - burn_clock_us();
    deadline->earliest_wall_us = now_us + left_us;
    return left_us > 0;
}

static NOINLINE __attribute__((noclone, unused)) void burn(long milliseconds)
{
    for (struct burn_deadline end = {burn_clock_us() + milliseconds * 1000}; burn_goes_on(&end);) {
        unsigned value = burn_sink;
        for (unsigned i = 0; i < 100000; i++)
            value = value * 1664525U + i;
        burn_sink = value;
    }
}
