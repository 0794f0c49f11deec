/* A bounds-checked reader of bytes. All parsing goes through it.
 *
 * A read past the end yields zero and marks the cursor as failed for good, so a parser may read a
 * whole record and check `failed` once. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define HOST_IS_BIG_ENDIAN (BYTE_ORDER == BIG_ENDIAN)

struct cursor {
    const uint8_t *at, *end;
    bool big_endian;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool big_endian)
{
    const uint8_t *start = bytes ? bytes : "";
    return (struct cursor){.at = start, .end = start + size, .big_endian = big_endian};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->end - cursor->at;
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Steps over `size` bytes and returns them, or NULL if there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* Steps over `size` bytes and returns a cursor for them alone. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    struct cursor part = cursor_over(bytes, bytes ? size : 0, cursor->big_endian);
    part.failed = cursor->failed;
    return part;
}

/* A cursor that is so much further on. */
static inline struct cursor cursor_after(struct cursor cursor, uint64_t size)
{
    cursor_take(&cursor, size);
    return cursor;
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    if (!bytes)
        return 0;
    memcpy(&value, bytes, size);
    return cursor->big_endian ? be64toh(value) >> (64 - 8 * size) % 64 : le64toh(value);
}

/* One of an array of 64-bit words that starts at the cursor. */
static inline uint64_t cursor_word_at(struct cursor words, size_t index)
{
    words = cursor_after(words, index * sizeof(uint64_t));
    return cursor_unsigned(&words, sizeof(uint64_t));
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
    unsigned unused_bits = (64 - 8 * size) % 64;
    return (int64_t)(cursor_unsigned(cursor, size) << unused_bits) >> unused_bits;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

/* LEB128. Bits past the 64th are dropped. */
static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(cursor);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    if (is_signed && shift < 64 && (byte & 0x40))
        value |= UINT64_MAX << shift;
    return value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb(cursor, true);
}

/* A terminated string, in place; "" if its terminator is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = strnlen((const char *)cursor->at, cursor_left(cursor));
    const uint8_t *text = cursor_take(cursor, length + 1);
    return text ? (const char *)text : "";
}
