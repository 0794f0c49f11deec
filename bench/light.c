/* light SECONDS: works for a fiftieth of the time, at depths that vary, and prints its CPU time. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    static int numbers[20000];
    double end = seconds(CLOCK_MONOTONIC) + (argc > 1 ? strtod(argv[1], NULL) : 1);
    for (unsigned value = 1; seconds(CLOCK_MONOTONIC) < end; usleep(100000)) {
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
            numbers[i] = (int)((value = value * 1664525U + 1) >> 8);
        qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    }
    printf("%f\n", seconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
