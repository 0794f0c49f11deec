/* The memory that a walk may read, seen through one window at a time. It has the byte order of
 * the host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

struct memory {
    uint64_t start; /* the window, as addresses of the walked thread */
    size_t size;
    const uint8_t *bytes;

    /* Moves the window over `size` bytes at the address, if they exist. NULL for a lone window. */
    bool (*move)(struct memory *memory, uint64_t address, size_t size);
    void *context;
    uint64_t missed; /* the last address that could not be read */
};

/* Memory to copy, as far as it lies in the mapping of its anchor. */
struct memory_span {
    uint64_t start, anchor, end;
};

static inline bool memory_in_window(const struct memory *memory, uint64_t address, size_t size)
{
    return memory->size >= size && address - memory->start <= memory->size - size;
}

static inline bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    if (!LIKELY(memory_in_window(memory, address, size)) &&
        !(memory->move && memory->move(memory, address, size))) {
        memory->missed = address;
        return false;
    }
    memcpy(out, memory->bytes + (address - memory->start), size);
    return true;
}
