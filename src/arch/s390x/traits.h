/* See arch/host_traits.h. */
#pragma once

enum {
    HOST_CALL_PUSHES = false,
    HOST_HAS_EXACT_USER_TIME = true,
    HOST_LARGEST_PAGE = 4096,
    HOST_JUMP_REACH = 0x7fff0000, /* half of the true one, and still plenty */
    HOST_FAR_JUMP_SIZE = 0,
};

static inline uintptr_t host_plain_address(uintptr_t address)
{
    return address;
}

static inline bool host_has_shadow_stack(void)
{
    return false;
}

static inline bool host_has_vector_length(void)
{
    return false;
}

static inline uint64_t host_vector_length(void)
{
    return 0;
}

static inline uint64_t hook_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("stckf %0" : "=Q"(ticks) : : "cc");
    return ticks;
}

static inline void hook_increment(uint64_t *counter) // NOLINT(readability-non-const-parameter)
{
    __asm__("agsi %0, 1" : "+S"(*counter) : : "cc");
}

static inline bool hook_replace_pair(void *pair, const uint64_t expected[2],
                                     const uint64_t fresh[2])
{
    __uint128_t old = (__uint128_t)expected[0] << 64 | expected[1], found = old;
    __asm__ volatile("cdsg %0, %2, %1"
                     : "+d"(found), "+S"(*(__uint128_t *)pair)
                     : "d"((__uint128_t)fresh[0] << 64 | fresh[1])
                     : "memory", "cc");
    return found == old;
}
