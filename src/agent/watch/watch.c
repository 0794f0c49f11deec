#include "agent/watch/watch.h"

#include "agent/common/footprint.h"

struct watch watch;

void *watch_reserve(size_t size)
{
    void *memory = footprint_map(NULL, size);
    if (!memory)
        return NULL;
    madvise(memory, size, MADV_WIPEONFORK);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void watch_wipe(void *memory, size_t size)
{
    madvise(memory, size, MADV_DONTNEED);
}

bool watch_is_same_object(const void *function, const void *other)
{
    struct dl_find_object one, two;
    return _dl_find_object((void *)function, &one) == 0 &&
           _dl_find_object((void *)other, &two) == 0 && one.dlfo_link_map == two.dlfo_link_map;
}
