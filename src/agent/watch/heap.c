#include "agent/watch/heap.h"

#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "agent/sampler/post.h"
#include "base/hash.h"

#define WRAPPED(X)                                                                                 \
    X(aligned_alloc)                                                                               \
    X(calloc) X(free) X(malloc) X(memalign) X(posix_memalign) X(pvalloc) X(realloc) X(valloc)
#define DECLARE(name) static __typeof__(name) *next_##name;
#define FIND(name)    WATCH_FIND(name);
WRAPPED(DECLARE)

/* C23's. Where the allocator lacks them, free does the same. */
EXPORTED void free_sized(void *block, size_t size);
EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size);
DECLARE(free_sized)
DECLARE(free_aligned_sized)

_Thread_local struct heap_thread heap_thread;
uint32_t heap_interval;

/* Code whose calls are passed on with a jump, and not counted. Empty in most programs. */
static uintptr_t exempt_start, exempt_size;

/* All at once: dlsym frees the message of an earlier failure, so free cannot be found later. */
static void find_allocator(void)
{
    WRAPPED(FIND)
}

#define NEXT(name) (LIKELY(next_##name) ? next_##name : (find_allocator(), next_##name))

bool heap_is_allocator(const void *function)
{
    return watch_is_same_object(function, NEXT(malloc));
}

/* A program that takes the function's address has a stub for it, whose symbol is undefined. */
static bool has_own_malloc(void)
{
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    const ElfW(Sym) *symbol = NULL;
    return !watch_is_same_object(first, heap_start) &&
           dladdr1(first, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

/* A sanitizer forgives the leaks of the loader, which it knows by the return address. */
static void exempt_loader(void)
{
    struct dl_find_object loader;
    if (!dlsym(RTLD_NEXT, "__lsan_do_leak_check") ||
        _dl_find_object((void *)_r_debug.r_ldbase, &loader) != 0)
        return;
    exempt_start = (uintptr_t)loader.dlfo_map_start;
    exempt_size = (uintptr_t)loader.dlfo_map_end - exempt_start;
}

/* Or parent and child would pick alike. */
static void after_fork_in_child(void)
{
    heap_thread = (struct heap_thread){0};
}

bool heap_start(uint32_t topics)
{
    find_allocator();
    FIND(free_sized)
    FIND(free_aligned_sized)
    if (topics & HEAP_TOPICS)
        exempt_loader();
    if (topics >> LEDGER_LOCKS & 1 && !owners_start())
        return false;
    if (!(topics >> LEDGER_HEAP & 1))
        return true;
    if (has_own_malloc())
        post_note("a program has its own malloc, whose blocks are not seen; link the allocator as "
                  "a shared library");
    heap_interval = MAX(watch.ledger->heap_interval, 1);
    return blocks_start() && pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
}

static uint32_t random_below(uint32_t limit)
{
    uint64_t word = heap_thread.random += hash_number(1);
    word = hash_number(word ^ word >> 31);
    word = hash_number(word ^ word >> 29);
    return (word >> 32) * limit >> 32;
}

static void pick_next(struct heap_thread *thread)
{
    uint32_t offset = random_below(heap_interval);
    thread->until_pick += thread->after_pick + offset + 1;
    thread->after_pick = heap_interval - offset - 1;
}

/* The bytes for which a small block stands. */
static uint64_t take_picks(struct heap_thread *thread)
{
    if (!thread->random) {
        thread->random = hash_number(clock_now_ns()) ^ (uintptr_t)thread;
        pick_next(thread);
    }
    uint64_t bytes = 0;
    for (; thread->until_pick <= 0; bytes += heap_interval)
        pick_next(thread);
    return bytes;
}

void heap_count(const void *address, size_t size)
{
    struct block block = {address, size, 1};
    if (!watch_is_counting(LEDGER_HEAP)) {
        heap_thread.until_pick = MAX(heap_thread.until_pick, 1);
        return;
    }
    if (size < heap_interval && heap_interval > 1) {
        uint64_t bytes = take_picks(&heap_thread), each = size ?: 1;
        if (!bytes)
            return;
        block.bytes = size ? bytes : 0;
        block.count = (bytes + random_below(each)) / each;
    }
    blocks_expect(address);
    struct ledger_entry *entry =
        entries_find(&(struct watched_call){LEDGER_ALLOCATION, .caller = heap_thread.caller});
    if (!entry)
        return;
    entries_add(&entry->count, block.count);
    entries_add(&entry->bytes, block.bytes);
    block.entry = entry - watch.ledger->entries;
    blocks_add(&block);
}

#define IS_WATCHED()                                                                               \
    (heap_is_watched() && (uintptr_t)__builtin_return_address(0) - exempt_start >= exempt_size)

#define ALLOCATE(name, size, ...)                                                                  \
    (IS_WATCHED() ? (heap_expect(), heap_see(next_##name(__VA_ARGS__), size))                      \
                  : NEXT(name)(__VA_ARGS__))

EXPORTED void *malloc(size_t size)
{
    return ALLOCATE(malloc, size, size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return ALLOCATE(calloc, count * size, count, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATE(aligned_alloc, size, alignment, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return ALLOCATE(memalign, size, alignment, size);
}

EXPORTED void *valloc(size_t size)
{
    return ALLOCATE(valloc, size, size);
}

EXPORTED void *pvalloc(size_t size)
{
    return ALLOCATE(pvalloc, size, size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    heap_expect();
    int result = NEXT(posix_memalign)(block, alignment, size);
    if (result == 0 && heap_is_watched())
        heap_see(*block, size);
    return result;
}

/* The C library's reallocarray calls this. */
EXPORTED void *realloc(void *old, size_t size)
{
    if (!IS_WATCHED())
        return NEXT(realloc)(old, size);
    struct block forgotten = heap_forget(old);
    void *block = ALLOCATE(realloc, size, old, size);
    if (!block && size && forgotten.address)
        blocks_add(&forgotten);
    return block;
}

EXPORTED void free(void *block)
{
    heap_forget(block);
    NEXT(free)(block);
}

void free_sized(void *block, size_t size)
{
    heap_forget(block);
    if (next_free_sized)
        next_free_sized(block, size);
    else
        free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    heap_forget(block);
    if (next_free_aligned_sized)
        next_free_aligned_sized(block, alignment, size);
    else
        free(block);
}
