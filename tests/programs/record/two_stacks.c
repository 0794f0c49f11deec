/* two_stacks MILLISECONDS: takes turns between two stacks of 300 KB, every 20 to 100 microseconds.
 * They differ only in their outermost frame and in their leaf, which writes nothing to the stack.
 * So a copy that is made too late looks right, and pairs one stack's root with the other's leaf.
 * Prints the east's share of the work. */
#include <stdio.h>
#include <stdlib.h>

#include "../burn.h"

enum { DEPTH = 300, FRAME_SIZE = 1000 };

static unsigned steps;
static void (*volatile leaf)(void);

/* Each step waits for the one before, so that all take the same time wherever the loop lies. */
#define WORK(seed)                                                                                 \
    for (unsigned left = steps, value = (seed); left--; value = value * value + left)              \
    __asm__ volatile("" : "+r"(value))

static NOINLINE __attribute__((aligned(256))) void east_leaf(void)
{
    WORK(1);
}

static NOINLINE __attribute__((aligned(256))) void west_leaf(void)
{
    WORK(2);
}

static NOINLINE void descend(int depth)
{
    volatile char frame[FRAME_SIZE];
    frame[0] = 0;
    if (depth > 1)
        descend(depth - 1);
    else
        leaf();
    burn_sink += frame[0];
}

static NOINLINE void east_root(void)
{
    leaf = east_leaf;
    descend(DEPTH);
}

static NOINLINE void west_root(void)
{
    leaf = west_leaf;
    descend(DEPTH);
}

static double steps_per_microsecond(void)
{
    long start = burn_clock_us();
    steps = 1000000;
    WORK(3);
    return (double)steps / (double)(burn_clock_us() - start);
}

int main(int argc, char **argv)
{
    double rate = steps_per_microsecond(), east = 0, west = 0;
    unsigned short seed[3] = {0};
    for (long end = 1000 * (argc > 1 ? strtol(argv[1], NULL, 10) : 1000); burn_clock_us() < end;) {
        for (int i = 0; i < 100; i++) {
            east += steps = rate * (60 + 40 * erand48(seed));
            east_root();
            west += steps = rate * (20 + 40 * erand48(seed));
            west_root();
        }
    }
    printf("%.4f\n", east / (east + west));
    return 0;
}
