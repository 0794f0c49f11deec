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

/* The loader gives out program headers only under its lock, but they follow the ELF header. */
static void open_object(struct loaded_object *object, const struct dl_find_object *loaded)
{
    const Elf64_Ehdr *header = loaded->dlfo_map_start;
    bool has_segments = own_memory_is_readable((uintptr_t)header) &&
                        memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
                        header->e_phoff <= SMALLEST_PAGE &&
                        header->e_phnum <= (SMALLEST_PAGE - header->e_phoff) / sizeof(Elf64_Phdr);
    loaded_object_init(object, loaded->dlfo_link_map->l_addr,
                       has_segments ? (const void *)((const char *)header + header->e_phoff) : NULL,
                       has_segments ? header->e_phnum : 0);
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
