#include "count/engine/own.h"

#include <linux/futex.h>
#include <sys/mman.h>

enum { FREE, HELD, AWAITED };
enum { SMALLEST_CLASS = 5, LARGEST_CLASS = 16, POOL_SIZE = 1 << 20 };

/* Stands before each block. A small one has a size that is a power of two. */
struct header {
    size_t size;
    struct header *next_free;
};

struct lock own_heap_lock;
void (*own_out_of_memory)(void);

static struct header *free_blocks[LARGEST_CLASS + 1];
static uint8_t *pool, *pool_end;

void lock_take(struct lock *lock)
{
    uint32_t state = FREE;
    if (atomic_compare_exchange_strong(&lock->state, &state, HELD))
        return;
    while (atomic_exchange(&lock->state, AWAITED) != FREE)
        OWN_CALL(futex, &lock->state, FUTEX_WAIT_PRIVATE, AWAITED);
}

void lock_release(struct lock *lock)
{
    if (atomic_exchange(&lock->state, FREE) == AWAITED)
        OWN_CALL(futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}

void *own_map(uint64_t address, size_t size, int protection)
{
    long result =
        OWN_CALL(mmap, address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (own_is_error(result))
        own_out_of_memory();
    return (void *)result;
}

static unsigned class_of(size_t size)
{
    return MAX(64 - __builtin_clzl(size - 1), SMALLEST_CLASS);
}

static struct header *take_small(unsigned class)
{
    lock_take(&own_heap_lock);
    struct header *block = free_blocks[class];
    if (block) {
        free_blocks[class] = block->next_free;
    } else {
        if (pool_end - pool < 1 << class) {
            pool = own_map(0, POOL_SIZE, PROT_READ | PROT_WRITE);
            pool_end = pool + POOL_SIZE;
        }
        block = (struct header *)pool;
        pool += 1 << class;
    }
    lock_release(&own_heap_lock);
    return block;
}

void *xmalloc(size_t size)
{
    unsigned class = class_of(size + sizeof(struct header));
    size = class <= LARGEST_CLASS ? 1UL << class : page_ceiling(size + sizeof(struct header));
    struct header *block =
        class <= LARGEST_CLASS ? take_small(class) : own_map(0, size, PROT_READ | PROT_WRITE);
    block->size = size;
    return block + 1;
}

void *xcalloc(size_t count, size_t size)
{
    struct header *block = (struct header *)xmalloc(count * size) - 1;
    if (class_of(block->size) <= LARGEST_CLASS)
        memset(block + 1, 0, count * size);
    return block + 1;
}

void free(void *pointer)
{
    if (!pointer)
        return;
    struct header *block = (struct header *)pointer - 1;
    unsigned class = class_of(block->size);
    if (class > LARGEST_CLASS) {
        OWN_CALL(munmap, block, block->size);
        return;
    }
    lock_take(&own_heap_lock);
    block->next_free = free_blocks[class];
    free_blocks[class] = block;
    lock_release(&own_heap_lock);
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    void *moved = xmalloc(count * size);
    if (items) {
        size_t old_size = ((struct header *)items)[-1].size - sizeof(struct header);
        memcpy(moved, items, MIN(old_size, count * size));
    }
    free(items);
    return moved;
}

bool own_equal(const char *one, const char *other)
{
    return strncmp(one, other, SIZE_MAX / 2) == 0;
}

bool own_ends_with(const char *text, const char *end)
{
    size_t length = strnlen(text, SIZE_MAX / 2), end_length = strnlen(end, SIZE_MAX / 2);
    return length >= end_length && own_equal(text + length - end_length, end);
}

void own_append(char *text, size_t room, const char *more)
{
    size_t length = strnlen(text, room - 1), added = strnlen(more, room - 1 - length);
    memcpy(text + length, more, added);
    text[length + added] = '\0';
}

void own_append_number(char *text, size_t room, uint64_t number, unsigned base)
{
    char digits[24] = "", *first = digits + sizeof digits - 1;
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    own_append(text, room, first);
}
