#include "base/buffer.h"

#include "base/vector.h"

uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    buffer->bytes = vector_grow(buffer->bytes, &buffer->capacity, buffer->size + size, 1);
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

void buffer_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), bytes, size);
}

void buffer_integer(struct buffer *buffer, uint64_t value, size_t size)
{
    buffer_extend(buffer, size);
    buffer_patch(buffer, buffer->size - size, value, size);
}

void buffer_patch(struct buffer *buffer, size_t offset, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        buffer->bytes[offset + (buffer->big_endian ? size - 1 - i : i)] = value;
}

void buffer_uleb(struct buffer *buffer, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        *buffer_extend(buffer, 1) = value | 0x80;
    *buffer_extend(buffer, 1) = value;
}

void buffer_sleb(struct buffer *buffer, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        *buffer_extend(buffer, 1) = value | 0x80;
    *buffer_extend(buffer, 1) = value & 0x7f;
}

void buffer_string(struct buffer *buffer, const char *text)
{
    buffer_bytes(buffer, text, strlen(text) + 1);
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
