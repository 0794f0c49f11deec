/* Each source of bounds in turn either covers the address, or narrows the range that is left for
 * the next source. */
#include "infer/regions.h"

#include "base/search.h"

enum { LARGEST_UNDIVIDED_GAP = 1 << 20 };

/* Bounds that come from a corrupt file may lie on either side. */
static void narrow(struct range *range, uint64_t address, uint64_t bound)
{
    if (bound <= address)
        range->start = MAX(range->start, bound);
    else
        range->end = MIN(range->end, bound);
}

static bool find_in_stubs(const struct code *code, uint64_t address, struct region *region)
{
    VECTOR_EACH(stubs, &code->stubs) {
        narrow(&region->range, address, stubs->start);
        narrow(&region->range, address, stubs->end);
        if (range_holds(*stubs, address))
            region->kind = REGION_STUBS;
    }
    return region->kind == REGION_STUBS;
}

static bool find_in_table(const struct cfi_table *table, uint64_t address, struct region *region)
{
    size_t after = cfi_table_after(table, address);
    if (after < table->count)
        narrow(&region->range, address, cfi_table_start(table, after));
    struct fde fde;
    for (size_t position = after; position-- && cfi_table_start(table, position);) {
        /* An entry that cannot be read has ended the range before it, and so must start this. */
        narrow(&region->range, address, cfi_table_start(table, position));
        if (cfi_table_fde(table, position, &fde) != CFI_OK)
            return false;
        narrow(&region->range, address, fde.start);
        if (code_fde_is_void(&fde))
            continue;
        narrow(&region->range, address, fde.end);
        if (!range_holds((struct range){fde.start, fde.end}, address))
            return false;
        region->kind = REGION_FDE;
        region->is_declared = fde.start == region->range.start;
        return true;
    }
    return false;
}

static bool find_in_symbols(const struct code *code, uint64_t address, struct region *region)
{
    size_t after = count_at_most(code->symbols.items, code->symbols.count, start, address);
    if (after < code->symbols.count)
        narrow(&region->range, address, code->symbols.items[after].start);
    if (!after)
        return false;
    struct range symbol = code->symbols.items[after - 1];
    narrow(&region->range, address, symbol.start);
    narrow(&region->range, address, symbol.end);
    region->kind = REGION_SYMBOL;
    region->is_declared = symbol.start == region->range.start;
    return address < symbol.end;
}

bool regions_find_unswept(const struct code *code, uint64_t address, struct region *region)
{
    const struct code_bytes *text = code_text_at(code, address);
    if (!text)
        return false;
    *region = (struct region){.range = {text->start, text->end}};
    if (find_in_stubs(code, address, region))
        return true;
    for (size_t i = 0; i < CODE_TABLES; i++)
        if (find_in_table(code->tables[i], address, region))
            return true;
    if (code->entry_point)
        narrow(&region->range, address, code->entry_point);
    if (!find_in_symbols(code, address, region))
        region->kind = REGION_GAP;
    return true;
}

bool regions_divide(const struct regions *regions, const struct region *region)
{
    return regions->is_local && region->kind == REGION_GAP &&
           region->range.end - region->range.start > LARGEST_UNDIVIDED_GAP;
}

static const struct pieces *pieces_of(struct regions *regions, struct tract tract)
{
    uint32_t index = map_intern(&regions->tract_indices, tract.range.start, regions->tracts.count);
    if (index < regions->tracts.count)
        return &regions->tracts.items[index];
    vector_push(&regions->tracts, (struct pieces){0});
    if (regions->code->is_readable(regions->code->owner))
        sweep_tract(regions->code, tract, vector_last(&regions->tracts));
    return vector_last(&regions->tracts);
}

static void find_in_gap(struct regions *regions, uint64_t address, struct region *region)
{
    struct range gap = region->range;
    struct tract tract = regions_divide(regions, region)
                             ? seams_tract(&regions->seams, regions->code, gap, address)
                             : (struct tract){gap};
    const struct pieces *pieces = pieces_of(regions, tract);
    region->range = tract.range;
    size_t after = count_at_most(pieces->list.items, pieces->list.count, start, address);
    if (after < pieces->list.count)
        narrow(&region->range, address, pieces->list.items[after].start);
    region->kind = REGION_PADDING;
    if (!after)
        return;
    const struct piece *piece = &pieces->list.items[after - 1];
    narrow(&region->range, address, piece->start);
    narrow(&region->range, address, piece->end);
    if (address < piece->end)
        region->kind = piece->is_data        ? REGION_DATA
                       : piece->is_near_data ? REGION_NEAR_DATA
                                             : REGION_SWEPT;
    region->tract = pieces - regions->tracts.items;
    region->is_declared = piece->is_called || (region->is_declared && piece->start == gap.start);
}

bool regions_find(struct regions *regions, uint64_t address, struct region *region)
{
    if (!regions_find_unswept(regions->code, address, region))
        return false;
    if (region->kind == REGION_GAP)
        find_in_gap(regions, address, region);
    return true;
}

void regions_deinit(struct regions *regions)
{
    VECTOR_EACH(pieces, &regions->tracts)
        pieces_deinit(pieces);
    vector_deinit(&regions->tracts);
    map_deinit(&regions->tract_indices);
    seams_deinit(&regions->seams);
}
