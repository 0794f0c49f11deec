/* Spends nearly all its time in hooks, while a timer's handler calls them too. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#include "../slowness.h"

enum { PERIOD_US = 100 * SLOWNESS, LEAST_STEPS = 200000 / SLOWNESS };

static volatile unsigned long steps, ticks;

__attribute__((noinline)) static void step(volatile unsigned long *counter)
{
    ++*counter;
}

static void on_tick(int number)
{
    (void)number;
    step(&ticks);
}

int main(void)
{
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, PERIOD_US}, {0, PERIOD_US}}, NULL);
    while (ticks < 300 || steps < LEAST_STEPS)
        step(&steps);
    signal(SIGALRM, SIG_IGN);
    printf("%lu %lu\n", steps, ticks);
    return 0;
}
