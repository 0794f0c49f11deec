/* See arch/host_traits.h. */
#pragma once

enum {
    HOST_CALL_PUSHES = true,
    HOST_HAS_EXACT_USER_TIME = false,
    HOST_LARGEST_PAGE = 4096,
    /* A little under the true reach: shifted by a byte, as an overlap does, it stays positive. */
    HOST_JUMP_REACH = 0x7f7f0000,
    HOST_FAR_JUMP_SIZE = 14,
};

static inline uintptr_t host_plain_address(uintptr_t address)
{
    return address;
}

/* Without one, the instruction does nothing. */
static inline bool host_has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer));
    return pointer;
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
    return __builtin_ia32_rdtsc();
}

static inline void hook_increment(uint64_t *counter) // NOLINT(readability-non-const-parameter)
{
    __asm__("incq %0" : "+m"(*counter) : : "cc");
}

static inline bool hook_replace_pair(void *pair, const uint64_t expected[2],
                                     const uint64_t fresh[2])
{
    bool is_replaced;
    uint64_t low = expected[0], high = expected[1];
    __asm__ volatile("lock cmpxchg16b (%3)"
                     : "=@ccz"(is_replaced), "+a"(low), "+d"(high)
                     : "r"(pair), "b"(fresh[0]), "c"(fresh[1])
                     : "memory");
    return is_replaced;
}
