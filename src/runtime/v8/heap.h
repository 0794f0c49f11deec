/* Reads V8's objects while its collector may be moving them.
 *
 * A word is either a small integer, in its upper half, or an object's address plus one. Objects are
 * passed in that form, with 0 for none. Each starts with its map, which has its type. */
#pragma once

#include "base/buffer.h"
#include "runtime/v8/layout.h"

struct v8_heap {
    const struct v8_layout *layout;
    struct peek *peek;
};

static inline bool v8_is_object(uint64_t word)
{
    return word % 8 == 1 && word >> 16 && !(word >> 52);
}

static inline bool v8_is_integer(uint64_t word)
{
    return (uint32_t)word == 0;
}

static inline int32_t v8_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

/* The object that a weak pointer leads to. */
static inline uint64_t v8_strong(uint64_t word)
{
    return word & ~UINT64_C(2);
}

/* A field of no object is 0, and so is one that cannot be read. */
static inline uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return object ? peek_u64(heap->peek, object - 1 + offset) : 0;
}

static inline uint32_t v8_field_32(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return object ? peek_u32(heap->peek, object - 1 + offset) : 0;
}

/* Whether that word is the map of objects of the type. */
bool v8_is_map_of(const struct v8_heap *heap, uint64_t word, int32_t type);

/* These take any word. They give the object, at its new address if it has just been moved; or 0 if
 * it is not of the type. */
uint64_t v8_as(const struct v8_heap *heap, uint64_t word, int32_t type);
uint64_t v8_as_function(const struct v8_heap *heap, uint64_t word);
uint64_t v8_as_string(const struct v8_heap *heap, uint64_t word);

/* Of any kind of array. The element is 0 if there is none such. */
uint32_t v8_length(const struct v8_heap *heap, uint64_t array);
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint32_t index);

/* Replaces what the buffer has. False, and nothing, if the word is no array of bytes. */
bool v8_read_bytes(const struct v8_heap *heap, uint64_t word, struct buffer *out);

/* In UTF-16 units. */
uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string);
bool v8_read_units(const struct v8_heap *heap, uint64_t string, uint16_t *out, uint32_t count);

/* Both give UTF-8, cut to fit. The first gives "" for a word that is no string, and returns false
 * for a string that cannot be read. */
bool v8_read_text(const struct v8_heap *heap, uint64_t word, char out[RUNTIME_TEXT_SIZE]);
void v8_encode_text(const uint16_t *units, size_t count, char out[RUNTIME_TEXT_SIZE]);
