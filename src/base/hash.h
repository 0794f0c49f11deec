/* Hash functions for tables. Use the high bits: they are the well-mixed ones. */
#pragma once

#include <stdint.h>

static inline uint64_t hash_number(uint64_t number)
{
    return number * 0x9e3779b97f4a7c15U;
}

/* Adds a word to a hash. All bits of the result are well mixed. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_text(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3U;
    return hash_number(hash);
}
