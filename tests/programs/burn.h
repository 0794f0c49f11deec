/* Uses up a known amount of CPU time, nearly all of it in user mode. */
#pragma once

#include <time.h>

#define NOINLINE __attribute__((noinline))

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

/* Reading the CPU clock lets the scheduler end a thread's turn early. On a shared CPU, a thread
 * that did so often would seldom run at a tick, where the signal sampler looks. So this goes by the
 * wall clock, which is never slower, and then asks how much is left. */
static NOINLINE __attribute__((noclone, unused)) void burn(long milliseconds)
{
    long left = milliseconds * 1000;
    for (long end = burn_clock_us() + left; left > 0; left = end - burn_clock_us()) {
        for (long until = burn_read_us(CLOCK_MONOTONIC) + left;
             burn_read_us(CLOCK_MONOTONIC) < until;) {
            unsigned value = burn_sink;
            for (unsigned i = 0; i < 100000; i++)
                value = value * 1664525U + i;
            burn_sink = value;
        }
    }
}
