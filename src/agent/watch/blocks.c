#include "agent/watch/blocks.h"

#include "agent/common/footprint.h"
#include "agent/watch/locks.h"
#include "base/hash.h"

enum { FIRST_BITS = 10, GRAIN_SIZE = 16, NEIGHBOURS = 32 };

/* Zeroed, it is empty. */
static struct heap {
    pthread_mutex_t lock;
    struct block *slots; /* probed in a row */
    unsigned bits;
    size_t count;
    uint64_t live_bytes, peak_bytes;
    _Alignas(64) _Atomic uint8_t filter[BLOCKS_FILTER_SIZE];
} * heap;

_Atomic uint8_t *blocks_filter;

/* Programs do allocate in signal handlers, and mostly get away with it. */
static _Thread_local volatile bool holds_lock;

static void after_fork_in_child(void)
{
    KEEP_ERRNO;
    if (!gate_is_closed)
        watch_wipe(heap, sizeof *heap);
}

bool blocks_start(void)
{
    heap = watch_reserve(sizeof *heap);
    blocks_filter = heap ? heap->filter : NULL;
    return heap && pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
}

static bool lock(void)
{
    if (holds_lock) {
        watch.ledger->uncounted++;
        return false;
    }
    if (!gate_enter())
        return false;
    holds_lock = true;
    locks_take_unwatched(&heap->lock);
    return true;
}

static void unlock(void)
{
    locks_release_unwatched(&heap->lock);
    holds_lock = false;
    gate_leave();
}

static size_t capacity(void)
{
    return heap->slots ? (size_t)1 << heap->bits : 0;
}

void blocks_stop(void)
{
    if (heap && heap->slots)
        footprint_unmap(heap->slots, capacity() * sizeof *heap->slots);
}

/* Neighbours tend to come and go together, so they share lines of the processor's cache. */
static size_t home_of(const void *address)
{
    uintptr_t grain = (uintptr_t)address / GRAIN_SIZE;
    size_t first = hash_number(grain / NEIGHBOURS) >> (64 - heap->bits);
    return (first + grain % NEIGHBOURS) & (capacity() - 1);
}

/* The block's own, or the empty one that would be. */
static struct block *slot_of(const void *address)
{
    size_t at = home_of(address), mask = capacity() - 1;
    while (heap->slots[at].address && heap->slots[at].address != address)
        at = (at + 1) & mask;
    return &heap->slots[at];
}

static bool grow(void)
{
    KEEP_ERRNO;
    struct block *old = heap->slots;
    size_t old_capacity = old ? capacity() : 0;
    unsigned bits = old ? heap->bits + 1 : FIRST_BITS;
    struct block *slots = footprint_map(NULL, sizeof *slots << bits);
    if (!slots)
        return false;
    madvise(slots, sizeof *slots << bits, MADV_POPULATE_WRITE);
    madvise(slots, sizeof *slots << bits, MADV_WIPEONFORK);
    heap->slots = slots;
    heap->bits = bits;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].address)
            *slot_of(old[i].address) = old[i];
    if (old)
        footprint_unmap(old, old_capacity * sizeof *old);
    return true;
}

/* `sign` is 1 or -1. */
static void add_live(const struct block *block, int64_t sign)
{
    struct ledger_entry *entry = &watch.ledger->entries[block->entry], *peak_entry = entries_peak();
    entry->peak_bytes = ledger_peak_bytes(entry, peak_entry);
    entry->peak_number = peak_entry->peak_number;
    entry->live_bytes += sign * block->bytes;
    entry->live_count += sign * block->count;
    heap->live_bytes += sign * block->bytes;
    peak_entry->live_bytes = heap->live_bytes;
    if (heap->live_bytes > heap->peak_bytes) {
        heap->peak_bytes = heap->live_bytes;
        peak_entry->peak_number++;
    }
    heap->count += sign;
    _Atomic uint8_t *counter = blocks_counter(block->address);
    if (*counter != UINT8_MAX)
        atomic_store_explicit(counter, *counter + sign, memory_order_relaxed);
}

/* Without the lock, since a wrong guess does no harm. */
void blocks_expect(const void *address)
{
    if (heap->bits)
        __builtin_prefetch(&heap->slots[home_of(address)]);
}

void blocks_add(const struct block *block)
{
    if (!lock())
        return;
    if (heap->count < capacity() / 2 || grow()) {
        struct block *slot = slot_of(block->address);
        if (slot->address) /* it was freed by a function that is not watched */
            add_live(slot, -1);
        *slot = *block;
        add_live(slot, 1);
    } else {
        watch.ledger->uncounted++;
    }
    unlock();
}

/* Moves up each later block that could no longer be found. */
static void vacate(size_t hole)
{
    size_t mask = capacity() - 1;
    for (size_t at = (hole + 1) & mask; heap->slots[at].address; at = (at + 1) & mask) {
        if (((at - home_of(heap->slots[at].address)) & mask) >= ((at - hole) & mask)) {
            heap->slots[hole] = heap->slots[at];
            hole = at;
        }
    }
    heap->slots[hole].address = NULL;
}

struct block blocks_remove(const void *address)
{
    struct block block = {0};
    if (!address || !process_is_recorded() || !lock())
        return block;
    struct block *slot = heap->slots ? slot_of(address) : &block;
    if (slot->address) {
        block = *slot;
        add_live(slot, -1);
        vacate(slot - heap->slots);
    }
    unlock();
    return block;
}
