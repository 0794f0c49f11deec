/* Uses up a known amount of CPU time, nearly all of it in user mode. */
#pragma once

#include <time.h>

#define NOINLINE __attribute__((noinline))

static volatile unsigned burn_sink;

static inline long burn_clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static NOINLINE __attribute__((noclone, unused)) void burn(long milliseconds)
{
    for (long end = burn_clock_us() + milliseconds * 1000; burn_clock_us() < end;) {
        unsigned value = burn_sink;
        for (unsigned i = 0; i < 100000; i++)
            value = value * 1664525U + i;
        burn_sink = value;
    }
}
