#include "infer/referrers.h"

#include "base/sort.h"

/* Near a region are the stretch that it starts in, and one on each side. */
enum { STRETCH_SIZE = 128 << 10 };

static bool is_new(struct map *set, uint64_t key)
{
    size_t count = set->count;
    map_set(set, key, 0);
    return set->count > count;
}

/* Decodes each region that overlaps the range, once. */
static void read_range(struct referrers *referrers, struct range range)
{
    const struct code *code = referrers->regions->code;
    struct region region;
    VECTOR_EACH(text, &code->text)
        for (uint64_t at = MAX(range.start, text->start);
             at < MIN(range.end, text->end) && regions_find(referrers->regions, at, &region);
             at = region.range.end)
            if (is_new(&referrers->read_regions, region.range.start))
                references_add_region(&referrers->found, code, &region);
}

static void add_guess(void *context, uint64_t address, uint64_t target, bool is_call)
{
    struct referrers *referrers = context;
    if (code_text_at(referrers->regions->code, target))
        vector_push(&referrers->guessed.list,
                    (struct reference){target, address, is_call ? REFERENCE_CALL : REFERENCE_JUMP});
}

/* Goes on a little, for a branch that starts in the range and ends after it. */
static void guess_in_range(struct referrers *referrers, struct range range)
{
    enum { LONGEST_BRANCH = 16 };
    const struct code *code = referrers->regions->code;
    VECTOR_EACH(text, &code->text) {
        uint64_t start = MAX(range.start, text->start);
        uint64_t end = MIN(range.end + LONGEST_BRANCH, text->end);
        if (start < end)
            code->decoder->guess_far_branches(text->bytes + (start - text->start), end - start,
                                              start, add_guess, referrers);
    }
}

static void visit_new_stretches(struct referrers *referrers, uint64_t address, struct map *visited,
                                void (*visit)(struct referrers *, struct range))
{
    uint64_t middle = address / STRETCH_SIZE;
    for (uint64_t stretch = MAX(middle, 1) - 1; stretch <= middle + 1; stretch++) {
        uint64_t start = stretch * STRETCH_SIZE;
        if (is_new(visited, stretch))
            visit(referrers, (struct range){start, start + STRETCH_SIZE});
    }
}

/* Decodes the regions that may branch into a range. */
static void read_suspects(struct referrers *referrers, struct range range, enum reference_kind kind)
{
    size_t known = referrers->guessed.list.count;
    visit_new_stretches(referrers, range.start, &referrers->guessed_stretches, guess_in_range);
    if (referrers->guessed.list.count > known)
        vector_sort_by(&referrers->guessed.list, target);
    const struct reference *guess;
    for (size_t left = references_into(&referrers->guessed, range, &guess); left--; guess++)
        if (guess->kind == kind && !range_holds(range, guess->source))
            read_range(referrers, (struct range){guess->source, guess->source + 1});
    unsigned reach = referrers->regions->code->decoder->near_branch_reach;
    read_range(referrers, (struct range){range.start - MIN(range.start, reach), range.start});
    read_range(referrers, (struct range){range.end, range.end + reach});
}

const struct references *referrers_near(struct referrers *referrers, const struct region *region,
                                        enum reference_kind kind)
{
    const struct code *code = referrers->regions->code;
    size_t known = referrers->found.list.count;
    if (kind != REFERENCE_POINTER && code->decoder->guess_far_branches)
        read_suspects(referrers, region->range, kind);
    else
        visit_new_stretches(referrers, region->range.start, &referrers->read_stretches, read_range);
    if (kind == REFERENCE_POINTER && !referrers->has_relocations) {
        references_add_relocations(&referrers->found, code);
        referrers->has_relocations = true;
    }
    if (referrers->found.list.count > known)
        references_merge(&referrers->found, known);
    return &referrers->found;
}

void referrers_deinit(struct referrers *referrers)
{
    references_deinit(&referrers->found);
    references_deinit(&referrers->guessed);
    map_deinit(&referrers->read_regions);
    map_deinit(&referrers->read_stretches);
    map_deinit(&referrers->guessed_stretches);
}
