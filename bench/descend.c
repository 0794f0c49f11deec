/* descend DEPTH ROUNDS: a fixed amount of arithmetic under that many frames of about 100 bytes.
 * Prints the seconds that it took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static __attribute__((noinline)) unsigned descend(long depth, long rounds)
{
    volatile unsigned frame[20] = {1};
    unsigned value = frame[0];
    if (depth > 0)
        return descend(depth - 1, rounds) + frame[0];
    for (long i = 0; i < rounds; i++)
        value = value * 1664525U + (unsigned)i;
    return value;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    double start = now();
    volatile unsigned result = descend(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
    (void)result;
    printf("%f\n", now() - start);
    return EXIT_SUCCESS;
}
