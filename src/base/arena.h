/* Many small allocations that never move and are freed together. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *newest;
    size_t room; /* free bytes at the start of the newest block */
};

/* Uninitialized, and aligned for pointers and 64-bit numbers. */
void *arena_allocate(struct arena *arena, size_t size);

/* A terminated copy of `length` bytes. */
char *arena_text(struct arena *arena, const char *text, size_t length);

void arena_deinit(struct arena *arena);
