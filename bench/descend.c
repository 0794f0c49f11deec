/* descend DEPTH: a fixed amount of arithmetic under that many frames of about 100 bytes.
 *
 * Prints the seconds that it took, and then the seconds for which it was interrupted: the work
 * comes in steps of about a microsecond, so a step that takes far longer was. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

enum { STEPS = 600000, OPERATIONS_PER_STEP = 1000 };

static __attribute__((noinline)) unsigned work(unsigned value)
{
    uint64_t start_ns = clock_now_ns(), last_ns = start_ns, interrupted_ns = 0;
    uint64_t fastest_ns = SECOND;
    for (int step = 0; step < STEPS; step++) {
        for (unsigned i = 0; i < OPERATIONS_PER_STEP; i++)
            value = value * 1664525U + i;
        uint64_t took_ns = clock_now_ns() - last_ns;
        last_ns += took_ns;
        if (took_ns < fastest_ns)
            fastest_ns = took_ns;
        if (took_ns > 3 * fastest_ns)
            interrupted_ns += took_ns - fastest_ns;
    }
    printf("%f %f\n", (double)(last_ns - start_ns) / SECOND, (double)interrupted_ns / SECOND);
    return value;
}

static __attribute__((noinline)) unsigned descend(long depth)
{
    volatile unsigned frame[20] = {1};
    return (depth > 0 ? descend(depth - 1) : work(frame[0])) + frame[0];
}

int main(int argc, char **argv)
{
    volatile unsigned result = descend(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    (void)result;
    return EXIT_SUCCESS;
}
