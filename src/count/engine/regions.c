#include "count/engine/regions.h"

#include <sys/mman.h>

#include "base/search.h"

/* A function that its image's list leaves out. */
struct stray {
    uint64_t key; /* its image and its start */
    struct count_function function;
};

static VECTOR(struct region) regions; /* by address */
static VECTOR(struct stray) strays;   /* by key */

#define INSERT(vector, position, item)                                                             \
    do {                                                                                           \
        vector_push(vector, item);                                                                 \
        __typeof__(item) inserted_ = *vector_last(vector), *at_ = (vector)->items + (position);    \
        for (__typeof__(at_) moved_ = vector_last(vector); moved_ > at_; moved_--)                 \
            *moved_ = moved_[-1];                                                                  \
        *at_ = inserted_;                                                                          \
    } while (0)

/* The position of the first region that ends after the address. */
static size_t position_of(uint64_t address)
{
    return count_at_most(regions.items, regions.count, end, address);
}

const struct region *regions_from(uint64_t address)
{
    size_t position = position_of(address);
    return position < regions.count ? &regions.items[position] : NULL;
}

/* Returns the position of the first region at or after the address. */
static size_t split_at(uint64_t address)
{
    size_t position = position_of(address);
    if (position == regions.count || regions.items[position].start >= address)
        return position;
    struct region copy = regions.items[position];
    INSERT(&regions, position, copy);
    regions.items[position].end = regions.items[position + 1].start = address;
    return position + 1;
}

static void erase(size_t first, size_t count)
{
    regions.count -= count;
    for (size_t i = first; count && i < regions.count; i++)
        regions.items[i] = regions.items[i + count];
}

/* Memory without a file comes in many small pieces, as from brk. */
static void join_to_previous(size_t position)
{
    if (position == 0 || position >= regions.count)
        return;
    struct region *region = &regions.items[position], *previous = region - 1;
    if (previous->end != region->start || previous->inode || region->inode ||
        previous->protection != region->protection || previous->is_shared != region->is_shared)
        return;
    previous->end = region->end;
    previous->has_run |= region->has_run;
    erase(position, 1);
}

void regions_touch(uint64_t start, uint64_t end)
{
    for (size_t i = position_of(start); i < regions.count && regions.items[i].start < end; i++)
        if (regions.items[i].has_run && regions.items[i].protection & PROT_EXEC)
            cache_void_range(MAX(start, regions.items[i].start), MIN(end, regions.items[i].end));
}

void regions_remove(uint64_t start, uint64_t end)
{
    regions_touch(start, end);
    size_t first = split_at(start);
    erase(first, split_at(end) - first);
}

void regions_add(struct region region)
{
    if (region.start >= region.end)
        return;
    regions_remove(region.start, region.end);
    size_t position = position_of(region.start);
    INSERT(&regions, position, region);
    join_to_previous(position + 1);
    join_to_previous(position);
}

void regions_protect(uint64_t start, uint64_t end, int protection)
{
    size_t first = split_at(start), after = split_at(end);
    for (struct region *region = regions.items + first; region < regions.items + after; region++) {
        if (region->protection != protection)
            regions_touch(region->start, region->end);
        region->protection = protection;
    }
    for (size_t position = after + 1; position-- > first;)
        join_to_previous(position);
}

uint64_t regions_find_room(uint64_t size, uint64_t floor, uint64_t ceiling)
{
    for (size_t i = MIN(position_of(ceiling) + 1, regions.count); i--;) {
        const struct region *region = &regions.items[i];
        if (region->end <= ceiling && ceiling - region->end >= size)
            break;
        ceiling = MIN(ceiling, region->start);
    }
    return ceiling >= floor && ceiling - floor >= size ? ceiling - size : 0;
}

static void identify(struct thread *thread, struct region *region, uint64_t address)
{
    struct count_thread *shared = thread->shared;
    region->has_run = true;
    region->image = region->inode ? COUNTS_UNKNOWN_IMAGE : COUNTS_GENERATED_IMAGE;
    shared->address = address;
    shared->inode = region->inode;
    if (!region->inode || !connection_ask(thread, QUESTION_IMAGE))
        return;
    region->image = shared->image;
    region->load_bias = shared->load_bias;
    region->first_function = shared->first_function;
    region->function_count = shared->function_count;
}

/* Returns a function that holds the address, and lies within the gap. */
static struct count_function find_stray(struct thread *thread, uint32_t image,
                                        uint64_t link_address, struct count_function gap)
{
    const unsigned address_bits = 40;
    uint64_t base = (uint64_t)image << address_bits, mask = (1UL << address_bits) - 1;
    size_t position = count_at_most(strays.items, strays.count, key, base | (link_address & mask));
    const struct stray *known = position ? &strays.items[position - 1] : NULL;
    if (known && known->key >> address_bits == image && known->function.start <= link_address &&
        link_address < known->function.end)
        return known->function;
    thread->shared->image = image;
    thread->shared->address = link_address;
    struct count_function function =
        connection_ask(thread, QUESTION_FUNCTION) ? thread->shared->function : gap;
    function.is_entry &= function.start >= gap.start;
    function.start = MAX(function.start, gap.start);
    function.end = MIN(function.end, gap.end);
    struct stray stray = {base | (function.start & mask), function};
    position = count_at_most(strays.items, strays.count, key, stray.key);
    INSERT(&strays, position, stray);
    return function;
}

static struct count_function find_function(struct thread *thread, const struct region *region,
                                           uint64_t link_address)
{
    if (region->image <= COUNTS_UNKNOWN_IMAGE)
        return (struct count_function){0, UINT64_MAX,
                                       region->image == COUNTS_GENERATED_IMAGE ? FUNCTION_GENERATED
                                                                               : FUNCTION_UNKNOWN};
    const struct count_function *functions = counts->functions + region->first_function;
    size_t before = count_at_most(functions, region->function_count, start, link_address);
    if (before && link_address < functions[before - 1].end)
        return functions[before - 1];
    struct count_function gap = {
        before ? functions[before - 1].end : 0,
        before < region->function_count ? functions[before].start : UINT64_MAX, FUNCTION_UNKNOWN};
    return find_stray(thread, region->image, link_address, gap);
}

static bool may_change(const struct region *region)
{
    return region->is_shared || region->protection & PROT_WRITE;
}

/* The thread will go there to get its fault, and must not find code that would run uncounted. */
static void refuse_unless_unmapped(uint64_t address)
{
    uint64_t page = page_floor(address);
    if (OWN_CALL(msync, page, MACHINE_PAGE, MS_ASYNC) == 0)
        connection_refuse(OBSTACLE_INSTRUCTION, "code in memory that the program has not mapped");
    if (page == MACHINE_LEGACY_CALL_PAGE)
        connection_refuse(OBSTACLE_INSTRUCTION, "a call to the vsyscall page");
}

bool regions_view(struct thread *thread, uint64_t address, struct code_view *view)
{
    struct region *region = regions.items + position_of(address),
                  *after = regions.items + regions.count;
    if (region == after || region->start > address) {
        refuse_unless_unmapped(address);
        return false;
    }
    /* A mapping may reach past the end of its file. */
    if (!(region->protection & PROT_EXEC) || !machine_copy(&(char){0}, (const void *)address, 1))
        return false;
    if (!region->has_run)
        identify(thread, region, address);
    uint64_t link_address = address - region->load_bias;
    struct count_function function = find_function(thread, region, link_address);
    *view = (struct code_view){
        region->start,
        region->end,
        address + MIN(function.end - link_address, region->end - address),
        region->image,
        region->load_bias,
        {function.number, function.is_entry && function.start == link_address, function.toggles},
        may_change(region),
    };
    /* An instruction may reach into the next region. */
    struct region *next = region + 1;
    if (region->end - address < COUNTS_LONGEST_STRETCH * MACHINE_LONGEST_INSTRUCTION &&
        next < after && next->start == region->end && next->protection & PROT_EXEC) {
        if (!next->has_run)
            identify(thread, next, next->start);
        view->end = next->end;
        view->may_change |= may_change(next);
    }
    return true;
}
