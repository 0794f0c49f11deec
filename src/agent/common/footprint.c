#include "agent/common/footprint.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

/* Any more pass for the program's. */
enum { MOST_RANGES = 4096 };

bool footprint_is_future_locked;

/* One that starts at 0 is free. */
static struct range {
    _Atomic uintptr_t start, end;
} ranges[MOST_RANGES];

static uintptr_t page_end(uintptr_t address)
{
    return roundup(address, (uintptr_t)getpagesize());
}

static void add(uintptr_t start, uintptr_t end)
{
    for (struct range *range = ranges; start < end && range != ranges + MOST_RANGES; range++) {
        if (!range->start &&
            atomic_compare_exchange_strong(&range->start, &(uintptr_t){0}, start)) {
            range->end = end;
            return;
        }
    }
}

static void take_out(uintptr_t start, uintptr_t end)
{
    for (struct range *range = ranges; range != ranges + MOST_RANGES; range++) {
        uintptr_t its_start = range->start, its_end = range->end;
        if (its_start && its_start <= start && start < its_end) {
            range->end = 0;
            range->start = 0;
            add(its_start, start);
            add(end, its_end);
            return;
        }
    }
}

void footprint_add(const void *start, size_t size)
{
    add((uintptr_t)start, page_end((uintptr_t)start + size));
}

/* A mapping that grows keeps its flags, so only its first page is ever locked. Sanitizers replace
 * munlock with a function that does nothing. */
static void *map_unlocked(void *wish, size_t size, int access, int flags)
{
    size_t page_size = getpagesize();
    void *page = mmap(wish, page_size, access, flags, -1, 0);
    if (page == MAP_FAILED)
        return page;
    syscall(SYS_munlock, page, page_size);
    void *memory = mremap(page, page_size, size, MREMAP_MAYMOVE);
    if (memory == MAP_FAILED)
        munmap(page, page_size);
    return memory;
}

void *footprint_map(void *wish, size_t size)
{
    int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = footprint_is_future_locked ? map_unlocked(wish, size, access, flags)
                                              : mmap(wish, size, access, flags, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    footprint_add(memory, size);
    return memory;
}

void footprint_unmap(void *start, size_t size)
{
    take_out((uintptr_t)start, page_end((uintptr_t)start + size));
    munmap(start, size);
}

void footprint_trim(const void *start, const void *end)
{
    uintptr_t first = page_end((uintptr_t)start), last = (uintptr_t)end & -(uintptr_t)getpagesize();
    if (first < last)
        footprint_unmap((void *)first, last - first);
}

struct footprint_range footprint_after(uintptr_t address)
{
    struct footprint_range lowest = {UINTPTR_MAX, UINTPTR_MAX};
    for (const struct range *range = ranges; range != ranges + MOST_RANGES; range++) {
        struct footprint_range found = {range->start, range->end};
        if (found.start && found.end > address && found.start < lowest.start)
            lowest = found;
    }
    return lowest;
}
