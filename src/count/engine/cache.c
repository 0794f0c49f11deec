#include "count/engine/cache.h"

#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
    TABLES_SIZE = HUGE_PAGE,
    COLD_SIZE = CACHE_SIZE / 4,
    RECORDS_SIZE = 2 * CACHE_SIZE,
    MOST_BLOCKS = RECORDS_SIZE / sizeof(struct block),
    ROOM_FOR_BLOCK = 64 << 10, /* far more than one takes, of any of these */
    LOOKUPS = ARRIVAL_PLAIN,
};

struct lock engine_lock;
struct thread_list engine_threads;
struct code_buffer cache_hot, cache_cold;
uint32_t cache_generation;
uint8_t *cache_records;

static uint8_t *memory; /* the tables, the hot code and the cold */
static size_t records_used;
static const uint8_t *misses[LOOKUPS]; /* where a table's entry of 0 leads */

static uint32_t *blocks_in_order; /* of their bodies */
static _Atomic size_t block_count;
static struct map blocks_by_address, blocks_by_page;

static uint32_t *table_of(enum arrival arrival)
{
    return (uint32_t *)memory + arrival * MACHINE_LOOKUP_ENTRIES;
}

static uint8_t *cold_start(void)
{
    return memory + CACHE_SIZE - COLD_SIZE;
}

void *cache_allocate(size_t size)
{
    void *record = cache_records + records_used;
    records_used += roundup(size, sizeof(uint64_t));
    return record;
}

static void start_empty(void)
{
    cache_hot.at = memory + TABLES_SIZE;
    cache_cold.at = cold_start();
    records_used = sizeof(uint64_t);
    for (enum arrival arrival = 0; arrival < (enum arrival)LOOKUPS; arrival++) {
        struct exit *exit = cache_allocate(sizeof *exit);
        *exit = (struct exit){.kind = EXIT_LOOKUP, .arrival = arrival};
        misses[arrival] = cache_hot.at;
        machine_emit_leave(&cache_hot, cache_number(exit), true);
    }
}

/* A small program would only pay for clearing them. */
static void use_huge_pages_later(uint8_t *start, size_t size)
{
    OWN_CALL(madvise, start + HUGE_PAGE, size - HUGE_PAGE, MADV_HUGEPAGE);
}

void cache_init(uint64_t address)
{
    memory = own_map(address, CACHE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC);
    cache_records = own_map(0, RECORDS_SIZE, PROT_READ | PROT_WRITE);
    blocks_in_order = own_map(0, MOST_BLOCKS * sizeof *blocks_in_order, PROT_READ | PROT_WRITE);
    use_huge_pages_later(memory + TABLES_SIZE, CACHE_SIZE - TABLES_SIZE - COLD_SIZE);
    use_huge_pages_later(cache_records, RECORDS_SIZE);
    start_empty();
}

bool cache_overlaps(uint64_t start, uint64_t end)
{
    return start < (uintptr_t)memory + CACHE_SIZE && end > (uintptr_t)memory;
}

struct block *cache_find(uint64_t address)
{
    uint32_t number = map_get(&blocks_by_address, address);
    return number == MAP_ABSENT ? NULL : cache_record(number);
}

void cache_add(struct block *block)
{
    uint32_t number = cache_number(block),
             next = map_get(&blocks_by_page, page_floor(block->address));
    block->next_in_page = next == MAP_ABSENT ? 0 : next;
    map_set(&blocks_by_page, page_floor(block->address), number);
    map_set(&blocks_by_address, block->address, number);
    blocks_in_order[block_count] = number;
    atomic_store_explicit(&block_count, block_count + 1, memory_order_release);
}

void cache_link(struct exit *exit, struct block *block, const uint8_t *code)
{
    exit->is_linked = true;
    exit->next_incoming = block->incoming;
    block->incoming = cache_number(exit);
    machine_link(exit->link, code);
}

void cache_emit_lookup(enum arrival arrival)
{
    machine_emit_lookup(&cache_hot, misses[arrival], table_of(arrival));
}

const uint8_t *cache_landing(enum arrival arrival, uint64_t address)
{
    return misses[arrival] + table_of(arrival)[address % MACHINE_LOOKUP_ENTRIES];
}

void cache_set_landing(enum arrival arrival, uint64_t address, const uint8_t *code)
{
    _Atomic uint32_t *entry = (void *)&table_of(arrival)[address % MACHINE_LOOKUP_ENTRIES];
    atomic_store_explicit(entry, code - misses[arrival], memory_order_release);
}

/* The landings of other blocks that share an entry go too, and are made again when they are needed.
 */
void cache_void(struct block *block)
{
    if (block->is_void)
        return;
    block->is_void = true;
    map_remove(&blocks_by_address, block->address);
    for (enum arrival arrival = 0; arrival < (enum arrival)LOOKUPS; arrival++)
        if (block->gates[arrival])
            cache_set_landing(arrival, block->address, misses[arrival]);
    for (uint32_t number = block->incoming; number;) {
        struct exit *exit = cache_record(number);
        machine_link(exit->link, exit->unlinked);
        exit->is_linked = false;
        number = exit->next_incoming;
    }
}

static void void_in_page(uint64_t page, uint64_t start, uint64_t end)
{
    uint32_t first = map_get(&blocks_by_page, page);
    if (first == MAP_ABSENT)
        return;
    for (uint32_t *link = &first; *link;) {
        struct block *block = cache_record(*link);
        if (block->address < end && block->address + block->size > start)
            cache_void(block);
        if (block->is_void)
            *link = block->next_in_page;
        else
            link = &block->next_in_page;
    }
    map_set(&blocks_by_page, page, first);
}

/* A block may reach into the next page. */
void cache_void_range(uint64_t start, uint64_t end)
{
    for (uint64_t page = page_floor(MAX(start, 1) - 1); page < end; page += MACHINE_PAGE)
        void_in_page(page, start, end);
}

/* Without links, every thread soon comes out of its block. */
void cache_clear(void)
{
    for (size_t i = 0; i < block_count; i++)
        cache_void(cache_record(blocks_in_order[i]));
    struct thread *thread;
    LIST_FOREACH(thread, &engine_threads, others)
    while (thread->is_inside)
        OWN_CALL(nanosleep, &(struct timespec){.tv_nsec = 50000});
    OWN_CALL(madvise, cache_records, page_ceiling(records_used), MADV_DONTNEED);
    map_deinit(&blocks_by_page);
    block_count = 0;
    cache_generation++;
    start_empty();
}

void cache_make_room(void)
{
    if (cold_start() - cache_hot.at < ROOM_FOR_BLOCK ||
        memory + CACHE_SIZE - cache_cold.at < ROOM_FOR_BLOCK ||
        RECORDS_SIZE - records_used < ROOM_FOR_BLOCK)
        cache_clear();
}

const struct block *cache_block_at(const uint8_t *code)
{
    size_t low = 0;
    for (size_t high = block_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (((const struct block *)cache_record(blocks_in_order[middle]))->body <= code)
            low = middle + 1;
        else
            high = middle;
    }
    const struct block *block = low ? cache_record(blocks_in_order[low - 1]) : NULL;
    return block && code < block->body + block->body_size ? block : NULL;
}
