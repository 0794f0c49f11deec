/* Spends its time in the vDSO. */
#include "../burn.h"

int main(void)
{
    for (long end = burn_clock_us() + 300000; burn_clock_us() < end;)
        for (int i = 0; i < 20000; i++)
            clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    return 0;
}
