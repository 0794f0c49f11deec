/* Serves requests of very different lengths. For each it prints the nanoseconds that its own clock
 * saw inside the call, and around it. */
#include <stdio.h>
#include <time.h>

static inline __attribute__((always_inline, no_instrument_function)) long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noipa)) long serve(long ns)
{
    long start = now_ns(), taken;
    while ((taken = now_ns() - start) < ns)
        continue;
    return taken;
}

int main(void)
{
    for (int i = 1; i <= 2000; i++) {
        long ns = i == 1000      ? 30000000
                  : i % 400 == 1 ? 2000000
                  : i % 40 == 2  ? 300000
                                 : 5000 + 10 * i;
        long start = now_ns(), inside = serve(ns);
        printf("%ld %ld\n", inside, now_ns() - start);
    }
}
