/* Five functions with different kinds of work. The argument is the percentage by which `parse` does
 * more of it. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 1500, STEPS = 200000, TABLE_SIZE = 1 << 12 };

static volatile uint64_t table[TABLE_SIZE];

#define STAGE(name, step)                                                                          \
    __attribute__((noipa)) static uint64_t name(uint64_t value, long steps)                        \
    {                                                                                              \
        for (long i = 0; i < steps; i++)                                                           \
            value = (step);                                                                        \
        return value;                                                                              \
    }

STAGE(scan, value * 6364136223846793005U + i)
STAGE(parse, (value ^ value >> 29) * 0xbf58476d1ce4e5b9U + i)
STAGE(resolve, table[value % TABLE_SIZE] + value + i)
STAGE(optimize, value % 1000003 + value * i)
STAGE(emit, (value << 7 | value >> 57) * 31 + i)

int main(int argc, char **argv)
{
    long extra = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    uint64_t value = 1;
    for (int round = 0; round < ROUNDS; round++) {
        /* Rounds of one length could keep step with the sampler. */
        long steps = STEPS / 2 + round * 7919 % STEPS;
        value = parse(scan(value, steps), 2 * steps * (100 + extra) / 100);
        value = emit(optimize(resolve(value, steps), steps), steps);
    }
    printf("%llu\n", (unsigned long long)value);
    return 0;
}
