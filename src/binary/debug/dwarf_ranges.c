#include "binary/debug/dwarf_ranges.h"

#include "base/search.h"
#include "base/sort.h"

void dwarf_ranges_add(struct dwarf_ranges *ranges, struct dwarf_range range)
{
    if (++ranges->offered_count > DWARF_MOST_RANGES)
        return;
    if (range.start < ranges->code_start)
        ranges->discarded_end = MAX(ranges->discarded_end, range.end);
    else if (range.start < range.end)
        vector_push(&ranges->list, range);
}

bool dwarf_ranges_add_entry(struct dwarf_ranges *ranges, Dwarf_Die *entry, uint64_t owner)
{
    size_t count = ranges->list.count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; ranges->offered_count <= DWARF_MOST_RANGES &&
                           (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        dwarf_ranges_add(ranges, (struct dwarf_range){start, end, owner});
    return ranges->list.count > count;
}

struct error *dwarf_ranges_check(const struct dwarf_ranges *ranges)
{
    if (ranges->offered_count > DWARF_MOST_RANGES)
        return error_new("it has more than %d ranges of code", DWARF_MOST_RANGES);
    return NULL;
}

void dwarf_ranges_sort(struct dwarf_ranges *ranges)
{
    if (ranges->offered_count > DWARF_MOST_RANGES)
        ranges->list.count = 0;
    vector_sort_by(&ranges->list, start);
    /* Of a range within another, as that of an alias in assembly is, the outer one is enough. */
    size_t count = 0;
    VECTOR_EACH(range, &ranges->list)
        if (!count || range->end > ranges->list.items[count - 1].end)
            ranges->list.items[count++] = *range;
    ranges->has_repeats |= count < ranges->list.count;
    ranges->list.count = count;
}

const struct dwarf_range *dwarf_ranges_find(const struct dwarf_ranges *ranges,
                                            uint64_t link_address)
{
    size_t count = count_at_most(ranges->list.items, ranges->list.count, start, link_address);
    const struct dwarf_range *range = count ? &ranges->list.items[count - 1] : NULL;
    return range && link_address < range->end ? range : NULL;
}
