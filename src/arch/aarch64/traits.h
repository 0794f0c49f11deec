/* See arch/host_traits.h. */
#pragma once

#include <sys/auxv.h>

enum {
    HOST_CALL_PUSHES = false,
    HOST_HAS_EXACT_USER_TIME = false,
    HOST_LARGEST_PAGE = 64 << 10,
    HOST_JUMP_REACH = (128 << 20) - HOST_LARGEST_PAGE,
    HOST_FAR_JUMP_SIZE = 0,
};

/* xpaclri, which does nothing on a processor without pointer authentication. */
static inline uintptr_t host_plain_address(uintptr_t address)
{
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link));
    return link;
}

/* chkfeat clears the bit if the guarded control stack is on, and is a nop on older processors. */
static inline bool host_has_shadow_stack(void)
{
    register uint64_t absent __asm__("x16") = 1;
    __asm__ volatile("hint #40" : "+r"(absent));
    return !absent;
}

static inline bool host_has_vector_length(void)
{
    return getauxval(AT_HWCAP) & HWCAP_SVE;
}

/* cntd x0, which the assembler would take only for a processor with SVE. */
static inline uint64_t host_vector_length(void)
{
    register uint64_t words __asm__("x0");
    __asm__ volatile(".inst 0x04e0e3e0" : "=r"(words));
    return words;
}

static inline uint64_t hook_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline void hook_increment(uint64_t *counter) // NOLINT(readability-non-const-parameter)
{
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

static inline bool hook_replace_pair(void *pair, const uint64_t expected[2],
                                     const uint64_t fresh[2])
{
    return __sync_bool_compare_and_swap((__uint128_t *)pair,
                                        (__uint128_t)expected[1] << 64 | expected[0],
                                        (__uint128_t)fresh[1] << 64 | fresh[0]);
}
