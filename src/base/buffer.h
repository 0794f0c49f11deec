/* A growing run of bytes: the writing twin of the cursor. A zeroed buffer is empty and
 * little-endian. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
    bool big_endian;
};

/* Appends `size` uninitialized bytes and returns them. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size);

void buffer_bytes(struct buffer *buffer, const void *bytes, size_t size);

/* The low `size` bytes of the value, 1 to 8. */
void buffer_integer(struct buffer *buffer, uint64_t value, size_t size);

/* The same, over bytes that were appended earlier. */
void buffer_patch(struct buffer *buffer, size_t offset, uint64_t value, size_t size);

void buffer_uleb(struct buffer *buffer, uint64_t value);
void buffer_sleb(struct buffer *buffer, int64_t value);

/* With its terminator. */
void buffer_string(struct buffer *buffer, const char *text);

void buffer_deinit(struct buffer *buffer);
