#include "base/arena.h"

#include <string.h>

#include "base/memory.h"

enum { BLOCK_SIZE = 32 * 1024, ALIGNMENT = 8 };

struct arena_block {
    struct arena_block *older;
    _Alignas(ALIGNMENT) char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = roundup(size, ALIGNMENT);
    if (!arena->newest || size > arena->room) {
        arena->room = MAX(size, BLOCK_SIZE);
        struct arena_block *block = xmalloc(sizeof *block + arena->room);
        block->older = arena->newest;
        arena->newest = block;
    }
    arena->room -= size;
    return arena->newest->bytes + arena->room;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = memcpy(arena_allocate(arena, length + 1), text, length);
    copy[length] = '\0';
    return copy;
}

void arena_deinit(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
