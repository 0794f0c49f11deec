/* Two threads share one CPU. One keeps reading its CPU clock, and so loses its turns between ticks.
 */
#include <pthread.h>
#include <sched.h>

#include "../burn.h"

enum { RUN_MS = 400 };

static NOINLINE void *dodge(void *unused)
{
    while (burn_clock_us() < RUN_MS * 1000)
        for (int i = 0; i < 10000; i++)
            burn_sink += i;
    return unused;
}

static NOINLINE void steady(void)
{
    burn(RUN_MS);
    burn_sink++;
}

int main(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    pthread_t thread;
    if (sched_setaffinity(0, sizeof one, &one) != 0 || pthread_create(&thread, NULL, dodge, NULL))
        return 1;
    steady();
    return pthread_join(thread, NULL);
}
