#include "infer/references.h"

#include "base/search.h"
#include "base/sort.h"

static void add(struct references *references, const struct code *code, const struct region *region,
                uint64_t target, enum reference_kind kind)
{
    if (!range_holds(region->range, target) && code_text_at(code, target))
        vector_push(&references->list, (struct reference){target, region->range.start, kind});
}

static void add_instruction(struct references *references, const struct code *code,
                            const struct region *region, struct pages *pages,
                            const struct instruction *instruction, const struct effect *effects)
{
    if (instruction_jumps_directly(instruction))
        add(references, code, region, instruction->target, REFERENCE_JUMP);
    else if (instruction_calls_directly(instruction))
        add(references, code, region, instruction->target, REFERENCE_CALL);
    /* Assembly also takes the addresses of labels, to jump there with its frame in place. */
    uint64_t taken =
        region->kind == REGION_FDE ? code_taken_address(code, pages, instruction, effects) : 0;
    if (taken)
        add(references, code, region, taken, REFERENCE_POINTER);
}

void references_add_region(struct references *references, const struct code *code,
                           const struct region *region, struct decoded_writer *writer)
{
    if (region->kind == REGION_PADDING || region->kind >= REGION_NEAR_DATA)
        return;
    const struct code_bytes *text = code_text_at(code, region->range.start);
    struct instruction spare_instruction;
    struct effect spare_effects[INSTRUCTION_MAX_EFFECTS];
    struct pages pages;
    pages.holders = 0;
    for (uint64_t at = region->range.start; at < region->range.end;) {
        struct decoded *kept = writer ? decoded_writer_begin(writer, at) : NULL;
        struct instruction *instruction = kept ? &kept->instruction : &spare_instruction;
        struct effect *effects = kept ? kept->effects : spare_effects;
        code_decode(code, text, at, instruction, effects);
        if (kept)
            decoded_writer_keep(writer, at, kept);
        add_instruction(references, code, region, &pages, instruction, effects);
        at += instruction->size;
    }
}

struct relocation_list {
    struct references *references;
    const struct code *code;
};

static void add_pointer(void *context, uint64_t address)
{
    struct relocation_list *list = context;
    add(list->references, list->code, &(struct region){0}, address, REFERENCE_POINTER);
}

void references_add_relocations(struct references *references, const struct code *code)
{
    code->list_pointers(code->owner, add_pointer, &(struct relocation_list){references, code});
}

void references_sort(struct references *references)
{
    vector_sort_by(&references->list, target);
    /* Of the calls and pointers to an address, one is enough. */
    struct reference *kept = references->list.items;
    size_t count = 0;
    VECTOR_EACH(reference, &references->list)
        if (!count || reference->kind == REFERENCE_JUMP ||
            kept[count - 1].kind != reference->kind || kept[count - 1].target != reference->target)
            kept[count++] = *reference;
    references->list.count = count;
}

size_t references_into(const struct references *references, struct range range,
                       const struct reference **first)
{
    const struct reference *items = references->list.items;
    size_t count = references->list.count;
    size_t before = range.start ? count_at_most(items, count, target, range.start - 1) : 0;
    *first = count ? items + before : NULL;
    return count_at_most(items, count, target, range.end - 1) - before;
}

void references_deinit(struct references *references)
{
    vector_deinit(&references->list);
}

/* Near a region are the stretch that it starts in, and one on each side. */
enum { STRETCH_SIZE = 128 << 10, LONGEST_NEAR_BRANCH = 1 << 20 };
enum { LARGEST_SEARCHED_TEXT = 32 << 20, MOST_DISTANT_CANDIDATES = 64 };

struct query {
    struct reference_search *search;
    struct range range;
    enum reference_kind kind;
};

/* Returns whether the list is new, and so still to be filled. It may move at the next call. */
static bool find_list(struct reference_lists *lists, uint64_t key, struct references **list)
{
    uint32_t index = map_intern(&lists->indices, key, lists->lists.count);
    bool is_new = index == lists->lists.count;
    if (is_new)
        vector_push(&lists->lists, (struct references){0});
    *list = &lists->lists.items[index];
    return is_new;
}

static void lists_deinit(struct reference_lists *lists)
{
    VECTOR_EACH(list, &lists->lists)
        references_deinit(list);
    vector_deinit(&lists->lists);
    map_deinit(&lists->indices);
}

static void answer_from(const struct query *query, const struct references *references)
{
    const struct reference *reference;
    for (size_t left = references_into(references, query->range, &reference); left--; reference++)
        if (reference->kind == query->kind)
            vector_push(&query->search->answer.list, *reference);
}

typedef void region_visitor(void *context, const struct code *code, const struct region *region);

/* Visits the regions that overlap a range. Without `regions`, it sweeps no gap. */
static void visit_regions(const struct code *code, struct regions *regions, struct range range,
                          region_visitor *visit, void *context)
{
    struct region region;
    VECTOR_EACH(text, &code->text)
        for (uint64_t at = MAX(range.start, text->start);
             at < MIN(range.end, text->end) && (regions ? regions_find(regions, at, &region)
                                                        : regions_find_unswept(code, at, &region));
             at = region.range.end)
            visit(context, code, &region);
}

/* Decodes a region once. */
static void answer_from_region(void *context, const struct code *code, const struct region *region)
{
    const struct query *query = context;
    struct references *list;
    if (find_list(&query->search->by_region, region->range.start, &list)) {
        references_add_region(list, code, region, NULL);
        references_sort(list);
    }
    answer_from(query, list);
}

static void answer_from_range(struct query *query, struct range range)
{
    struct regions *regions = query->search->regions;
    visit_regions(regions->code, regions, range, answer_from_region, query);
}

static void add_region(void *list, const struct code *code, const struct region *region)
{
    references_add_region(list, code, region, NULL);
}

static void add_fde(void *list, const struct code *code, const struct region *region)
{
    if (region->kind == REGION_FDE)
        references_add_region(list, code, region, NULL);
}

static struct range stretch_range(uint64_t stretch)
{
    return (struct range){stretch * STRETCH_SIZE, (stretch + 1) * STRETCH_SIZE};
}

/* Only code with an FDE tells of pointers, so those need no sweep. */
static void answer_by_decoding(struct query *query, uint64_t stretch)
{
    struct reference_search *search = query->search;
    bool wants_pointers = query->kind == REFERENCE_POINTER;
    struct references *list;
    if (find_list(wants_pointers ? &search->pointers : &search->decoded, stretch, &list)) {
        visit_regions(search->regions->code, wants_pointers ? NULL : search->regions,
                      stretch_range(stretch), wants_pointers ? add_fde : add_region, list);
        references_sort(list);
    }
    answer_from(query, list);
}

struct guessing {
    struct references *list;
    const struct code *code;
    enum reference_kind kind;
    struct range distances;
};

static void add_guess(void *context, uint64_t address, uint64_t target, bool is_call)
{
    const struct guessing *guessing = context;
    uint64_t distance = MAX(address, target) - MIN(address, target);
    if (is_call == (guessing->kind == REFERENCE_CALL) &&
        range_holds(guessing->distances, distance) && code_text_at(guessing->code, target))
        vector_push(&guessing->list->list, (struct reference){target, address, guessing->kind});
}

/* Goes on a little, for a branch that starts in the range and ends after it. */
static void guess_in_range(struct guessing guessing, struct range range)
{
    enum { LONGEST_INSTRUCTION = 16 };
    VECTOR_EACH(text, &guessing.code->text) {
        uint64_t start = MAX(range.start, text->start);
        uint64_t end = MIN(range.end + LONGEST_INSTRUCTION, text->end);
        if (start < end)
            guessing.code->decoder->guess_far_branches(text->bytes + (start - text->start),
                                                       end - start, start, add_guess, &guessing);
    }
    vector_sort_by(&guessing.list->list, target);
}

/* Decodes up to so many of the regions that may branch into the range. */
static void answer_from_candidates(struct query *query, const struct references *guesses,
                                   size_t most)
{
    const struct reference *guess;
    size_t count = references_into(guesses, query->range, &guess);
    for (size_t left = MIN(count, most); left--; guess++)
        if (!range_holds(query->range, guess->source))
            answer_from_range(query, (struct range){guess->source, guess->source + 1});
}

static void answer_by_guessing(struct query *query, uint64_t stretch)
{
    struct reference_search *search = query->search;
    struct references *list;
    if (find_list(&search->guessed, 2 * stretch + (query->kind == REFERENCE_CALL), &list))
        guess_in_range(
            (struct guessing){list, search->regions->code, query->kind, {0, LONGEST_NEAR_BRANCH}},
            stretch_range(stretch));
    answer_from_candidates(query, list, SIZE_MAX);
}

/* If so, what has none is assembly. */
static bool compiler_gave_fdes(const struct code *code, const struct code_bytes *text)
{
    enum { MOST_BYTES_PER_FDE = 4 << 10 };
    size_t count = MAX(code->tables[0]->count, code->tables[1]->count);
    return count >= (text->end - text->start) / MOST_BYTES_PER_FDE;
}

/* Compilers pack the cold parts of all functions together, far from their owners. The sweep
 * may take some for the rest of a cold function before them. */
static bool may_be_cold(struct regions *regions, const struct region *region)
{
    struct region before;
    if (!region_is_guessed(region))
        return false;
    return region->range.start % regions->code->decoder->function_alignment ||
           (regions_find(regions, region->range.start - 1, &before) &&
            before.kind != REGION_PADDING);
}

static void answer_from_afar(struct query *query)
{
    const struct code *code = query->search->regions->code;
    const struct code_bytes *text = code_text_at(code, query->range.start);
    struct references *list;
    if (find_list(&query->search->distant, text->start, &list) &&
        text->end - text->start <= LARGEST_SEARCHED_TEXT && !compiler_gave_fdes(code, text))
        guess_in_range((struct guessing){list, code, REFERENCE_JUMP, {STRETCH_SIZE, UINT64_MAX}},
                       (struct range){text->start, text->end});
    answer_from_candidates(query, list, MOST_DISTANT_CANDIDATES);
}

static void answer_from_neighbours(struct query *query)
{
    struct range range = query->range;
    unsigned reach = query->search->regions->code->decoder->near_branch_reach;
    answer_from_range(query, (struct range){range.start - MIN(range.start, reach), range.start});
    answer_from_range(query, (struct range){range.end, range.end + reach});
}

static void answer_from_relocations(const struct query *query)
{
    struct reference_search *search = query->search;
    if (!search->has_relocations) {
        references_add_relocations(&search->relocations, search->regions->code);
        references_sort(&search->relocations);
    }
    search->has_relocations = true;
    answer_from(query, &search->relocations);
}

const struct references *reference_search_near(struct reference_search *search,
                                               const struct region *region,
                                               enum reference_kind kind)
{
    struct query query = {search, region->range, kind};
    bool guesses = kind != REFERENCE_POINTER && search->regions->code->decoder->guess_far_branches;
    search->answer.list.count = 0;
    uint64_t middle = region->range.start / STRETCH_SIZE;
    for (uint64_t stretch = MAX(middle, 1) - 1; stretch <= middle + 1; stretch++)
        (guesses ? answer_by_guessing : answer_by_decoding)(&query, stretch);
    if (guesses)
        answer_from_neighbours(&query);
    if (guesses && kind == REFERENCE_JUMP && may_be_cold(search->regions, region))
        answer_from_afar(&query);
    if (kind == REFERENCE_POINTER)
        answer_from_relocations(&query);
    vector_sort_by(&search->answer.list, source);
    references_sort(&search->answer);
    return &search->answer;
}

void reference_search_deinit(struct reference_search *search)
{
    lists_deinit(&search->by_region);
    lists_deinit(&search->decoded);
    lists_deinit(&search->pointers);
    lists_deinit(&search->guessed);
    lists_deinit(&search->distant);
    references_deinit(&search->relocations);
    references_deinit(&search->answer);
}
