/* cmocka, and seeded random numbers for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

static inline void assert_success(struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

/* SplitMix64: the same seed gives the same test on every machine. */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return random_next(seed) % limit;
}

/* Small numbers as often as large ones. */
static inline uint64_t random_magnitude(uint64_t *seed)
{
    unsigned shift = random_below(seed, 64);
    return random_next(seed) >> shift;
}
