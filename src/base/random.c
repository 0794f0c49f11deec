#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"

/* The call fails early in a boot, and where a sandbox forbids it. */
uint64_t random_number(void)
{
    uint64_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) == sizeof number)
        return number;
    return clock_read_ns(CLOCK_REALTIME) ^ (uint64_t)gettid() << 40;
}
