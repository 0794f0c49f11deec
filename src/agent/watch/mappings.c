#include "agent/watch/mappings.h"

#include <sys/shm.h>

#include "agent/watch/entries.h"

static __typeof__(mremap) *next_mremap;
static __typeof__(brk) *next_brk;
static __typeof__(sbrk) *next_sbrk;
static __typeof__(shmat) *next_shmat;

void mappings_start(void)
{
    WATCH_FIND(mremap);
    WATCH_FIND(brk);
    WATCH_FIND(sbrk);
    WATCH_FIND(shmat);
}

/* The agent's own calls come through the same wrappers. */
static void count(const char *call, const void *caller, size_t size, int fd)
{
    if (!watch_is_counting(LEDGER_HEAP) || watch_is_same_object(caller, count))
        return;
    struct ledger_entry *entry =
        entries_find(&(struct watched_call){LEDGER_MAPPING, call, .has_file = fd >= 0, .fd = fd});
    if (!entry)
        return;
    entries_add(&entry->bytes, size);
    entries_add(&entry->count, 1);
}

void extension_count_mapping(const void *caller, size_t size, int fd)
{
    count("mmap", caller, size, fd);
}

EXPORTED void *wrap_mremap(void *old, size_t old_size, size_t size, int flags,
                           void *wish) __asm__("mremap");
void *wrap_mremap(void *old, size_t old_size, size_t size, int flags, void *wish)
{
    bool takes_wish = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP);
    void *address = WATCH_NEXT(mremap)(old, old_size, size, flags, takes_wish ? wish : NULL);
    if (address != MAP_FAILED && size > old_size)
        count("mremap", __builtin_return_address(0), size - old_size, -1);
    return address;
}

EXPORTED int brk(void *end)
{
    intptr_t growth = (intptr_t)end - (intptr_t)WATCH_NEXT(sbrk)(0);
    int result = WATCH_NEXT(brk)(end);
    if (result == 0 && growth > 0)
        count("brk", __builtin_return_address(0), growth, -1);
    return result;
}

EXPORTED void *sbrk(intptr_t growth)
{
    void *address = WATCH_NEXT(sbrk)(growth);
    if (address != MAP_FAILED && growth > 0)
        count("sbrk", __builtin_return_address(0), growth, -1);
    return address;
}

EXPORTED void *shmat(int id, const void *wish, int flags)
{
    void *address = WATCH_NEXT(shmat)(id, wish, flags);
    KEEP_ERRNO;
    struct shmid_ds segment;
    GATE_PASS(is_open);
    if (is_open && address != MAP_FAILED && watch_is_counting(LEDGER_HEAP) &&
        shmctl(id, IPC_STAT, &segment) == 0)
        count("shmat", __builtin_return_address(0), segment.shm_segsz, -1);
    return address;
}
