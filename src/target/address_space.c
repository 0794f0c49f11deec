#include "target/address_space.h"

#include "base/search.h"

static bool is_alike(const struct code_region *a, const struct code_region *b)
{
    return a->image == b->image && a->load_bias == b->load_bias;
}

/* Puts `count` new regions in the place of those from `first` up to `last`. */
static void splice_regions(struct address_space *space, size_t first, size_t last,
                           const struct code_region *fresh, size_t count)
{
    vector_reserve(&space->regions, count);
    struct code_region *regions = space->regions.items;
    for (size_t i = 0; i < count; i++)
        images_hold(space->images, fresh[i].image);
    for (size_t i = first; i < last; i++)
        images_release(space->images, regions[i].image);
    memmove(regions + first + count, regions + last,
            (space->regions.count - last) * sizeof *regions);
    for (size_t i = 0; i < count; i++)
        regions[first + i] = fresh[i];
    space->regions.count += count - (last - first);
    space->version = ++space->images->space_versions;
}

void address_space_add(struct address_space *space, struct code_region region)
{
    /* Neighbours that only touch it are taken in too, so that a JIT's many pieces become one. */
    const struct code_region *regions = space->regions.items;
    size_t first =
        region.start ? count_at_most(regions, space->regions.count, end, region.start - 1) : 0;
    size_t last = count_at_most(regions, space->regions.count, start, region.end);
    struct code_region before = first < last ? regions[first] : region;
    struct code_region after = first < last ? regions[last - 1] : region;
    if (is_alike(&before, &region))
        region.start = MIN(region.start, before.start);
    if (is_alike(&after, &region))
        region.end = MAX(region.end, after.end);
    before.end = region.start;
    after.start = region.end;

    struct code_region fresh[3];
    size_t count = 0;
    if (before.start < before.end)
        fresh[count++] = before;
    fresh[count++] = region;
    if (after.start < after.end)
        fresh[count++] = after;
    splice_regions(space, first, last, fresh, count);
}

void address_space_remove(struct address_space *space, uint64_t start, uint64_t end)
{
    address_space_add(space, (struct code_region){start, end, .image = IMAGE_UNKNOWN});
    size_t at = address_space_find(space, start) - space->regions.items;
    splice_regions(space, at, at + 1, NULL, 0);
}

void address_space_inherit(struct address_space *space, const struct address_space *parent)
{
    splice_regions(space, 0, space->regions.count, parent->regions.items, parent->regions.count);
}

void address_space_clear(struct address_space *space)
{
    splice_regions(space, 0, space->regions.count, NULL, 0);
    vector_deinit(&space->regions);
}

const struct code_region *address_space_find(const struct address_space *space, uint64_t address)
{
    return code_region_find(space->regions.items, space->regions.count, address);
}
