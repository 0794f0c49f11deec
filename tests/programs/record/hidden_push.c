/* Inline assembly pushes PUSHED, and the compiler's CFI does not know. */
#include "../burn.h"

#ifndef PUSHED
#define PUSHED 0
#endif

static NOINLINE void pushes_in_secret(void)
{
    long count = 1000000;
    __asm__ volatile("push %1; 1: dec %0; jnz 1b; pop %0" : "+r"(count) : "i"(PUSHED) : "cc");
}

int main(void)
{
    for (long end = burn_clock_us() + 300000; burn_clock_us() < end;)
        pushes_in_secret();
    return 0;
}
