#include "lib/visitors.h"

#include <dlfcn.h>
#include <link.h>

#include "lib/own_memory.h"

enum { MAX_ARRIVALS = INT32_MAX / 2 }; /* the other half is more than one walk can use */

/* Prefers one that this walk has checked: others may be gone, and overlap it. */
static struct visitor *find_known(struct visitors *visitors, uint64_t address)
{
    struct visitor *found = NULL;
    for (size_t i = 0; i < MIN(visitors->admitted, MAX_VISITORS); i++) {
        struct visitor *visitor = &visitors->known[i];
        if (address < visitor->region.start || address >= visitor->region.end)
            continue;
        if (visitor->checked_in_walk == visitors->walk_number)
            return visitor;
        if (!found || visitor->region.image > found->region.image)
            found = visitor;
    }
    return found;
}

/* A copy with repaired or embedded tables has the same build ID, but not the same layout. */
static bool is_same(const struct visitor *visitor, const struct dl_find_object *loaded)
{
    return visitor->region.start == (uintptr_t)loaded->dlfo_map_start &&
           visitor->region.end == (uintptr_t)loaded->dlfo_map_end &&
           visitor->eh_frame_header == loaded->dlfo_eh_frame && visitor->id_place &&
           memcmp(visitor->id_place, visitor->id, VISITOR_ID_SIZE) == 0;
}

/* Whether these are the object's program headers: they then know where its dynamic section is. */
static bool are_segments_of(const Elf64_Phdr *segments, size_t count, const struct link_map *map)
{
    if (!own_memory_is_readable((uintptr_t)segments) ||
        !own_memory_is_readable((uintptr_t)(segments + count) - 1))
        return false;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_DYNAMIC &&
            map->l_addr + segments[i].p_vaddr == (uintptr_t)map->l_ld)
            return true;
    return false;
}

/* The loader gives out program headers only under its lock. They follow the ELF header, unless a
 * tool has moved them to a segment at the end, where they keep their offset within a page. */
static const Elf64_Phdr *find_segments(const struct dl_find_object *loaded)
{
    const Elf64_Ehdr *header = loaded->dlfo_map_start;
    if (!own_memory_is_readable((uintptr_t)header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phnum > SMALLEST_PAGE / sizeof(Elf64_Phdr))
        return NULL;
    uintptr_t first = (uintptr_t)header + header->e_phoff % SMALLEST_PAGE;
    size_t page = 0;
    if (header->e_phoff >= SMALLEST_PAGE)
        page = ((uintptr_t)loaded->dlfo_map_end - (uintptr_t)header - 1) / SMALLEST_PAGE;
    do {
        const Elf64_Phdr *segments = (const void *)(first + page * SMALLEST_PAGE);
        if (are_segments_of(segments, header->e_phnum, loaded->dlfo_link_map))
            return segments;
    } while (page--);
    return NULL;
}

static void open_object(struct loaded_object *object, const struct dl_find_object *loaded)
{
    const Elf64_Ehdr *header = loaded->dlfo_map_start;
    const Elf64_Phdr *segments = find_segments(loaded);
    loaded_object_init(object, loaded->dlfo_link_map->l_addr, segments,
                       segments ? header->e_phnum : 0);
}

/* Only the first page is sure to be readable in whatever is loaded here next. */
static void remember_id(struct visitor *visitor, const struct loaded_object *object)
{
    struct cursor id = loaded_object_build_id(object);
    if (cursor_left(&id) &&
        (uintptr_t)id.at - visitor->region.start <= SMALLEST_PAGE - VISITOR_ID_SIZE) {
        visitor->id_place = id.at;
        memcpy(visitor->id, id.at, VISITOR_ID_SIZE);
    }
}

/* Takes the place of its predecessor at these addresses, if any, or of the oldest. */
static struct visitor *admit(struct visitors *visitors, struct visitor *predecessor,
                             const struct dl_find_object *loaded)
{
    struct visitor *visitor =
        predecessor ? predecessor : &visitors->known[visitors->admitted++ % MAX_VISITORS];
    struct loaded_object *object = &visitors->objects[visitor - visitors->known];
    open_object(object, loaded);
    *visitor = (struct visitor){
        .region = {(uintptr_t)loaded->dlfo_map_start, (uintptr_t)loaded->dlfo_map_end,
                   object->load_bias, MAX_RESIDENTS + ++visitors->arrivals},
        .eh_frame_header = loaded->dlfo_eh_frame,
    };
    remember_id(visitor, object);
    return visitor;
}

void visitors_begin_walk(struct visitors *visitors, struct rule_cache *cache)
{
    visitors->walk_number++;
    if (!LIKELY(visitors->arrivals < MAX_ARRIVALS)) {
        memset(visitors->known, 0, sizeof visitors->known);
        visitors->arrivals = 0;
        rule_cache_clear(cache);
    }
}

const struct code_region *visitors_find(struct visitors *visitors, uint64_t address)
{
    struct visitor *visitor = find_known(visitors, address);
    if (!visitor || visitor->checked_in_walk != visitors->walk_number) {
        struct dl_find_object loaded;
        if (_dl_find_object((void *)address, &loaded) != 0)
            return NULL;
        if (!visitor || !is_same(visitor, &loaded))
            visitor = admit(visitors, visitor, &loaded);
        visitor->checked_in_walk = visitors->walk_number;
    }
    visitors->latest = visitor;
    return &visitor->region;
}

const struct loaded_object *visitors_latest(const struct visitors *visitors)
{
    return &visitors->objects[visitors->latest - visitors->known];
}
