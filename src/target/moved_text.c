#include "target/moved_text.h"

#include "base/clock.h"

enum {
    PROBE_SIZE = 4096,
    MOST_PROBES = 64,
    PATCHED_SHARE = 64, /* one byte in so many may differ, as under a breakpoint */
};

static bool is_alike_at(const struct images *images, pid_t tid, const struct code_region *region,
                        uint64_t address)
{
    const struct elf_file *file = binary_file(images_get(images, region->image)->binary);
    uint8_t running[PROBE_SIZE], stored[PROBE_SIZE];
    size_t size = MIN(region->end - address, PROBE_SIZE), differences = 0;
    if (images->system->read(images->system->context, tid, address, running, size) != size ||
        elf_file_peek(file, address - region->load_bias, stored, size) != size)
        return false;
    for (size_t i = 0; i < size; i++)
        differences += running[i] != stored[i];
    return differences <= size / PATCHED_SHARE;
}

/* The last probe is at the very end, which a copy that is still being made lacks. */
static bool is_alike(const struct images *images, pid_t tid, const struct code_region *region)
{
    uint64_t size = region->end - region->start, stride = MAX(size / MOST_PROBES, PROBE_SIZE);
    for (uint64_t at = 0; at + PROBE_SIZE < size; at += stride)
        if (!is_alike_at(images, tid, region, region->start + at))
            return false;
    return is_alike_at(images, tid, region, region->end - MIN(size, PROBE_SIZE));
}

bool moved_text_claim(struct address_space *space, pid_t tid, struct code_region region)
{
    bool has_claimed = false;
    VECTOR_EACH(segment, &binary_file(images_get(space->images, region.image)->binary)->segments) {
        struct code_region part = region;
        part.start = MAX(region.start, region.load_bias + segment->p_vaddr);
        part.end = MIN(region.end, region.load_bias + segment->p_vaddr + segment->p_filesz);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && part.start < part.end &&
            is_alike(space->images, tid, &part)) {
            address_space_add(space, part);
            has_claimed = true;
        }
    }
    return has_claimed;
}

struct search {
    struct address_space *space;
    struct event neighbour; /* the notice of the last mapping of a file; it owns the path */
    VECTOR(struct code_region) fileless; /* since the mapping of a file before that */
};

/* Segments may share a page of the file, so each that the mapping could be of is tried. */
static void offer(struct search *search)
{
    struct images *images = search->space->images;
    const struct mapping *mapping = &search->neighbour.mapping;
    if (!mapping->path || !search->fileless.count)
        return;
    uint32_t number = images_map(images, &search->neighbour).image;
    const struct image *image = images_get(images, number);
    if (!image || !image->binary)
        return;
    images_hold(images, number);
    uint64_t offset = mapping->file_offset - image->archive_offset;
    VECTOR_EACH(segment, &binary_file(image->binary)->segments) {
        if (segment->p_type != PT_LOAD || offset >= segment->p_offset + segment->p_filesz ||
            segment->p_offset >= offset + (mapping->end - mapping->start))
            continue;
        uint64_t bias = mapping->start - (segment->p_vaddr - segment->p_offset + offset);
        VECTOR_EACH(piece, &search->fileless)
            moved_text_claim(search->space, search->neighbour.tid,
                             (struct code_region){piece->start, piece->end, bias, number});
    }
    images_release(images, number);
}

static void visit(void *context, const struct mapping *mapping, bool is_code)
{
    struct search *search = context;
    const struct code_region *region = address_space_find(search->space, mapping->start);
    if (is_code && region && !images_get(search->space->images, region->image)->binary) {
        vector_push(&search->fileless, (struct code_region){mapping->start, mapping->end});
    } else if (mapping_has_file(mapping)) {
        offer(search);
        free((char *)search->neighbour.mapping.path);
        search->neighbour.mapping = *mapping;
        search->neighbour.mapping.path = xstrdup(mapping->path);
        offer(search);
        search->fileless.count = 0;
    }
}

void moved_text_search(struct address_space *space, pid_t pid, pid_t tid)
{
    const struct system *system = space->images->system;
    struct search search = {space, {EVENT_MAPPING, clock_now_ns(), pid, tid, .mapping = {0}}};
    system->each_mapping(system->context, tid, visit, &search);
    offer(&search);
    free((char *)search.neighbour.mapping.path);
    vector_deinit(&search.fileless);
}
