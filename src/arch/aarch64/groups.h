/* What the decoder's files share. Each translates some groups of encodings. */
#pragma once

#include "arch/aarch64/encoding.h"
#include "arch/emitter.h"

enum { A64_LINK = 30, A64_SP, A64_FIRST_SAVED_VECTOR = 8, A64_SAVED_VECTORS = 8 };

/* Where the numbers of registers lie. */
enum { A64_RD = 0, A64_RN = 5, A64_RT2 = 10, A64_RM = 16 };

/* A register in a place where 31 is the stack pointer. */
static inline uint8_t a64_or_sp(uint32_t word, unsigned low)
{
    return a64_bits(word, low, 5);
}

/* One in a place where 31 is zero. */
static inline uint8_t a64_or_zero(uint32_t word, unsigned low)
{
    return a64_or_sp(word, low) == A64_SP ? REGISTER_NONE : a64_or_sp(word, low);
}

/* Of the vector registers, only the halves that a call preserves are tracked: d8 to d15. */
static inline uint8_t a64_vector(unsigned number)
{
    unsigned saved = number % 32 - A64_FIRST_SAVED_VECTOR;
    return saved < A64_SAVED_VECTORS ? ARCH_WALKED_REGISTERS + saved : REGISTER_NONE;
}

static inline void a64_sign_link(const struct emitter *out, enum signature signature)
{
    emit(out, EFFECT_SIGN, A64_LINK, sum_of(REGISTER_NONE, signature));
}

/* The encodings that match `pattern` in the bits of `mask`. The first that fits a word counts. */
struct a64_group {
    uint32_t mask, pattern;
    bool (*translate)(const struct emitter *out, uint32_t word); /* false if it is not known */
};

/* Each list ends with a group that matches anything. */
extern const struct a64_group a64_immediate_groups[], a64_register_groups[], a64_vector_groups[],
    a64_scalable_groups[], a64_memory_groups[];
