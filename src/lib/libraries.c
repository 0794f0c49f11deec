#include "lib/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include "lib/own_memory.h"

enum { MAX_IMAGES = INT32_MAX / 2 }; /* the other half is more than one walk can use */

/* Prefers one that this walk has checked: others may be gone, and overlap it. */
static struct library *find_known(struct libraries *libraries, uint64_t address)
{
    struct library *found = NULL;
    for (size_t i = 0; i < MIN(libraries->added_count, MAX_LIBRARIES); i++) {
        struct library *library = &libraries->known[i];
        if (address < library->region.start || address >= library->region.end)
            continue;
        if (library->checked_in_walk == libraries->walk_number)
            return library;
        if (!found || library->region.image > found->region.image)
            found = library;
    }
    return found;
}

/* A copy with repaired or embedded tables has the same build ID, but not the same layout. */
static bool is_same(const struct library *library, const struct dl_find_object *loaded)
{
    return library->region.start == (uintptr_t)loaded->dlfo_map_start &&
           library->region.end == (uintptr_t)loaded->dlfo_map_end &&
           library->eh_frame_header == loaded->dlfo_eh_frame && library->id_place &&
           memcmp(library->id_place, library->id, LIBRARY_ID_SIZE) == 0;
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
static void remember_id(struct library *library, const struct loaded_object *object)
{
    struct cursor id = loaded_object_build_id(object);
    if (cursor_left(&id) &&
        (uintptr_t)id.at - library->region.start <= SMALLEST_PAGE - LIBRARY_ID_SIZE) {
        library->id_place = id.at;
        memcpy(library->id, id.at, LIBRARY_ID_SIZE);
    }
}

/* Takes the place of its predecessor at these addresses, if any, or of the oldest. */
static struct library *add(struct libraries *libraries, struct library *predecessor,
                           const struct dl_find_object *loaded)
{
    struct library *library =
        predecessor ? predecessor : &libraries->known[libraries->added_count++ % MAX_LIBRARIES];
    struct loaded_object *object = &libraries->objects[library - libraries->known];
    open_object(object, loaded);
    *library = (struct library){
        .region = {(uintptr_t)loaded->dlfo_map_start, (uintptr_t)loaded->dlfo_map_end,
                   object->load_bias, MAX_PERMANENT_OBJECTS + ++libraries->image_count},
        .eh_frame_header = loaded->dlfo_eh_frame,
    };
    remember_id(library, object);
    return library;
}

void libraries_begin_walk(struct libraries *libraries, struct rule_cache *cache)
{
    libraries->walk_number++;
    if (!LIKELY(libraries->image_count < MAX_IMAGES)) {
        memset(libraries->known, 0, sizeof libraries->known);
        libraries->image_count = 0;
        rule_cache_clear(cache);
    }
}

const struct code_region *libraries_find(struct libraries *libraries, uint64_t address)
{
    struct library *library = find_known(libraries, address);
    if (!library || library->checked_in_walk != libraries->walk_number) {
        struct dl_find_object loaded;
        if (_dl_find_object((void *)address, &loaded) != 0)
            return NULL;
        if (!library || !is_same(library, &loaded))
            library = add(libraries, library, &loaded);
        library->checked_in_walk = libraries->walk_number;
    }
    libraries->latest = library;
    return &library->region;
}

const struct loaded_object *libraries_latest(const struct libraries *libraries)
{
    return &libraries->objects[libraries->latest - libraries->known];
}
