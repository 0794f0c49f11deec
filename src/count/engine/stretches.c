#include "count/engine/stretches.h"

#include "base/hash.h"

enum { NO_COUNTER = COUNTS_MOST_COUNTERS }; /* there is room for it, but nobody reads it */

struct lock stretches_lock;

static VECTOR(uint32_t) chunks;
static uint32_t next_counter;
static struct map counters; /* by a hash of the stretch, so code that comes back finds its own */

static uint32_t number_of(uint32_t counter)
{
    return chunks.items[counter / COUNTS_STRETCHES_IN_CHUNK] * COUNTS_STRETCHES_IN_CHUNK +
           counter % COUNTS_STRETCHES_IN_CHUNK;
}

static bool add_chunk(void)
{
    if (next_counter == NO_COUNTER || counts->last_stretch_chunk >= COUNTS_STRETCH_CHUNKS)
        return false;
    uint32_t chunk = ++counts->last_stretch_chunk;
    if (chunk >= COUNTS_STRETCH_CHUNKS)
        return false;
    counts->earlier_stretch_chunks[chunk] = chunks.count ? *vector_last(&chunks) : 0;
    counts->last_chunks[connection_space] = chunk;
    vector_push(&chunks, chunk);
    return true;
}

static uint64_t hash_of(const struct count_stretch *stretch)
{
    uint64_t words[sizeof *stretch / sizeof(uint64_t)], hash = 0;
    __builtin_memcpy(words, stretch, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash = hash_number((hash ^ hash >> 29) + words[i]);
    return hash;
}

static uint32_t intern(const struct count_stretch *stretch, uint32_t *number)
{
    uint64_t hash = hash_of(stretch);
    lock_take(&stretches_lock);
    bool has_room = next_counter < chunks.count * COUNTS_STRETCHES_IN_CHUNK || add_chunk();
    uint32_t counter =
        has_room ? map_intern(&counters, hash, next_counter) : map_get(&counters, hash);
    if (counter == next_counter)
        counts->stretches[number_of(next_counter++)] = *stretch;
    *number = counter == MAP_ABSENT ? 0 : number_of(counter);
    lock_release(&stretches_lock);
    if (counter != MAP_ABSENT)
        return counter;
    connection_note(SIGN_NO_COUNTER_ROOM);
    return NO_COUNTER;
}

uint32_t stretches_counter(const struct count_stretch *whole, unsigned length, bool is_indirect)
{
    uint32_t mask = (1UL << length) - 1;
    struct count_stretch part = {
        whole->link_address,  whole->image,          length,
        COUNT_INSTRUCTIONS,   is_indirect,           .reads = whole->reads & mask,
        whole->writes & mask, whole->branches & mask};
    memcpy(part.sizes, whole->sizes, (length + 1) / 2);
    if (length % 2)
        part.sizes[length / 2] &= 0xf;
    return intern(&part, &(uint32_t){0});
}

unsigned stretches_offset(const struct count_stretch *whole, unsigned index)
{
    unsigned offset = 0;
    while (index--)
        offset += counts_instruction_size(whole, index);
    return offset;
}

static struct count_stretch one_of(const struct count_stretch *whole, unsigned index,
                                   enum count_event event)
{
    return (struct count_stretch){whole->link_address + stretches_offset(whole, index),
                                  whole->image, 1, event,
                                  .sizes = {counts_instruction_size(whole, index)}};
}

uint32_t stretches_event_counter(const struct count_stretch *whole, unsigned index,
                                 enum count_event event)
{
    struct count_stretch one = one_of(whole, index, event);
    return intern(&one, &(uint32_t){0});
}

uint32_t stretches_site(const struct count_stretch *whole)
{
    struct count_stretch call = one_of(whole, whole->length - 1, COUNT_INSTRUCTIONS);
    uint32_t number;
    intern(&call, &number);
    return number;
}

void stretches_part_from_parent(void)
{
    next_counter = chunks.count * COUNTS_STRETCHES_IN_CHUNK;
    counts->last_chunks[connection_space] = chunks.count ? *vector_last(&chunks) : 0;
}
