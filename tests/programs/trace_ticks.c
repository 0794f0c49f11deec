/* Spends nearly all its time in hooks, while a timer's handler calls them too. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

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
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (ticks < 300 || steps < 200000)
        step(&steps);
    signal(SIGALRM, SIG_IGN);
    printf("%lu %lu\n", steps, ticks);
    return 0;
}
