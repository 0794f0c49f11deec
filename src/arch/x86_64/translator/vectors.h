/* Saves and loads the floating-point and vector registers, by XSAVE. */
#pragma once

#include <stdint.h>

enum {
    VECTORS_X87_AND_SSE = 0x3,
    VECTORS_OF_LIBRARIES = 0xe7, /* those and AVX's and AVX-512's */
    VECTORS_KEYS = 0x200,
};

struct vector_state {
    _Alignas(64) uint16_t control_word;
    uint8_t x87[22];
    uint32_t mxcsr, mxcsr_mask;
    uint8_t registers[432];
    uint8_t for_software[48];
    uint64_t present; /* a bit for each component; those without have their first values */
    uint64_t reserved[7];
    uint8_t extended[16 << 10];
};

static inline void vectors_save(struct vector_state *state, uint64_t components)
{
    state->present = 0;
    for (unsigned i = 0; i < sizeof state->reserved / sizeof *state->reserved; i++)
        state->reserved[i] = 0;
    __asm__ volatile("xsave64 %0" : "+m"(*state) : "a"(components), "d"(components >> 32));
}

static inline void vectors_load(const struct vector_state *state, uint64_t components)
{
    __asm__ volatile("xrstor64 %0" : : "m"(*state), "a"(components), "d"(components >> 32));
}

/* As for a new program or a signal's handler. */
static inline void vectors_reset(void)
{
    static struct vector_state first = {.mxcsr = 0x1f80};
    vectors_load(&first, VECTORS_OF_LIBRARIES);
}

static inline uint64_t vectors_register(uint32_t number)
{
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(number));
    return (uint64_t)high << 32 | low;
}
