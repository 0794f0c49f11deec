/* Inlined calls, calls through the PLT, and a long function for the linker to discard. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TIMES_4(code)   code code code code
#define TIMES_256(code) TIMES_4(TIMES_4(TIMES_4(TIMES_4(code))))

#ifndef STEP
#define STEP 3
#endif

volatile unsigned sink;

static inline __attribute__((always_inline)) void inner(unsigned value)
{
    sink = value * STEP;
#if STEP != 3
    volatile unsigned other_build = value;
    sink = other_build;
#endif
}

static inline __attribute__((always_inline)) void middle(unsigned value)
{
    inner(value);
    sink = value + 1;
}

static __attribute__((noinline)) void hidden(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        middle(i);
}

#ifdef WITH_UNUSED
void unused(void);
void unused(void)
{
    TIMES_256(TIMES_4(middle(sink);))
}
#endif

int main(int argc, char **argv)
{
    int (*volatile taken)(const char *) = puts;
    hidden(strlen(argv[0]) + strtoul(argv[argc - 1], NULL, 10));
    return puts(argv[0]) + taken(argv[0]) < 0;
}
