/* Has an inlined function, a loop, a cold part and recursion, and needs no library. */
#ifndef ROUNDS
#define ROUNDS 60000000
#endif

volatile unsigned long sink;

static inline unsigned long mix(unsigned long value)
{
    return (value ^ value >> 7) * sink; /* mixing */
}

__attribute__((noipa, cold)) void complain(void)
{
    sink = 0;
}

__attribute__((noipa)) unsigned long work(unsigned long count)
{
    unsigned long value = sink;
    for (unsigned long i = 0; i < count; i++) {
        value = mix(value + i); /* inlining */
        if (value == 12345) {
            complain(); /* rarely */
            sink = i;
        }
    }
    return value;
}

__attribute__((noipa)) void descend(int depth)
{
    if (depth)
        descend(depth - 1); /* recursing */
    else
        sink = work(ROUNDS); /* working */
    sink++;
}

int main(void)
{
    descend(3);
    return 0;
}
