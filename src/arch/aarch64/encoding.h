/* The fields of an A64 instruction, which is one little-endian word. */
#pragma once

#include "base/cursor.h"

enum { A64_SIZE = 4 };

/* Zero, which is no instruction, if there are too few bytes. */
static inline uint32_t a64_word(const uint8_t *bytes, size_t size)
{
    uint32_t word = 0;
    if (size >= sizeof word)
        memcpy(&word, bytes, sizeof word);
    return le32toh(word);
}

static inline uint32_t a64_bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

static inline int64_t a64_signed_bits(uint32_t word, unsigned low, unsigned count)
{
    return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

static inline bool a64_is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

/* What adr or adrp computes. */
static inline uint64_t a64_adr_value(uint32_t word, uint64_t address)
{
    enum { PAGE = 4096 };
    int64_t distance = a64_signed_bits(word, 5, 19) * 4 + a64_bits(word, 29, 2);
    return a64_is_adrp(word) ? address - address % PAGE + distance * PAGE : address + distance;
}
