#include "export/formats/page_code.h"

#include <inttypes.h>

#include "analysis/code/annotation.h"
#include "analysis/tree/flat.h"
#include "analysis/tree/top_down.h"
#include "base/search.h"
#include "base/text.h"

/* Past any of these, no further function is taken. They bound the page's size, and the time that
 * it takes to make. */
enum { MAX_FUNCTIONS = 200, MAX_DECODED = 60000, MAX_ROWS = 40000, MAX_WRITTEN = 256 << 20 };

/* Of a longer function, only the instructions near a sampled one are kept. */
enum { LONGEST_WHOLE = 1000, NEARBY = 24 };

/* A function's total counts this much less than its self weight. */
#define TOTAL_DISCOUNT 10

struct candidate {
    double interest; /* a share of the metric in which it has the largest */
    uint32_t label;
    uint32_t function;       /* of the profile; valid if there are frames */
    VECTOR(uint32_t) frames; /* of the page, in which that function has a line */
    VECTOR(const struct profile_own_cost *) own_costs; /* likewise */
};

struct packer {
    struct page_stacks *stacks;
    struct annotator *annotator;
    VECTOR(struct candidate) candidates; /* by label, until they are ranked */
    json_t *listings, *files;
    size_t decoded, rows;
    uint64_t written; /* as annotation_written_size counts, which is far more than the page holds */
};

static void weigh_candidates(struct packer *packer, const struct selection *selection)
{
    struct labels *labels = &packer->stacks->labels;
    AUTO(tree_deinit) struct tree tree;
    top_down_build(&tree, labels, selection, &(struct top_down_options){0});
    AUTO(flat_deinit) struct flat flat;
    flat_build(&flat, &tree, FLAT_BY_SELF);
    double whole = tree.nodes.items[TREE_ROOT].total;
    VECTOR_EACH(row, &flat.rows) {
        double *interest = &packer->candidates.items[row->label - labels->all.items].interest;
        *interest = MAX(*interest, (row->self + (double)row->total / TOTAL_DISCOUNT) / whole);
    }
}

/* Two builds of one file have the same labels. A listing is of the first that was met. */
static void find_frames(struct packer *packer)
{
    const struct page_stacks *stacks = packer->stacks;
    const struct profile *profile = stacks->profile;
    VECTOR_EACH(frame, &profile->frames) {
        uint32_t number = stacks->frame_numbers[frame - profile->frames.items];
        for (uint32_t i = 0; number != PAGE_NONE && i < frame->line_count; i++) {
            uint32_t function = profile->lines.items[frame->first_line + i].function;
            struct candidate *named = &packer->candidates.items[stacks->function_labels[function]];
            function = annotator_first(packer->annotator, function);
            if (!named->frames.count)
                named->function = function;
            if (named->function == function)
                vector_push(&named->frames, number);
        }
    }
}

static void find_own_costs(struct packer *packer, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    VECTOR_EACH(cost, &profile->own_costs) {
        const struct profile_frame *frame = &profile->frames.items[cost->frame];
        uint32_t function = profile->lines.items[frame->first_line].function;
        uint32_t label = packer->stacks->function_labels[function];
        if (label != PAGE_NONE && selection_admits_own_cost(selection, cost) &&
            packer->candidates.items[label].function ==
                annotator_first(packer->annotator, function))
            vector_push(&packer->candidates.items[label].own_costs, cost);
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->interest, a->interest) ?: COMPARE(a->label, b->label);
}

/* Each line is [number, text or null, whether it has code]. */
static void push_source(struct packer *packer, json_t *sources,
                        const struct annotated_source *source)
{
    json_t *item = json_push_object(sources);
    json_put(item, "path", json_string(source->path));
    json_put(item, "fault", json_string(source->fault));
    json_t *lines = json_put_array(item, "lines");
    VECTOR_EACH(line, &source->lines)
        json_push(lines, json_pack("[Is?b]", (json_int_t)line->number, line->text, line->has_code));
    packer->rows += source->lines.count;
    if (*source->found_at)
        json_put(packer->files, source->found_at, json_boolean(source->is_proven));
}

/* As the typedef Instruction has it. */
static json_t *instruction_json(const struct annotated_instruction *instruction, bool starts_run)
{
    json_t *item = json_object();
    json_put(item, "address", json_sprintf("%" PRIx64, instruction->link_address));
    json_put(item, "text", json_string(instruction->text));
    const struct place *places = instruction->places;
    if (starts_run)
        json_put(item, "piece", json_string(instruction->piece));
    if (instruction->depth < instruction->place_count && places[instruction->depth].line)
        json_put_count(item, "line", places[instruction->depth].line);
    if (instruction->depth + 1 < instruction->place_count)
        json_put(item, "inlined", json_string(places[instruction->place_count - 1].function));
    if (instruction->target)
        json_put(item, "target", json_sprintf("%" PRIx64, instruction->target));
    if (*instruction->target_name)
        json_put(item, "callee", json_string(instruction->target_name));
    if (instruction->is_jump_target)
        json_put(item, "is_target", json_true());
    return item;
}

/* The number of the instruction that holds the frame's address, or their count. */
static size_t instruction_of(const struct packer *packer, const struct annotation *annotation,
                             uint32_t frame)
{
    const struct page_stacks *stacks = packer->stacks;
    uint64_t address =
        stacks->profile->frames.items[stacks->frames.items[frame].frame].link_address;
    const struct annotated_instruction *all = annotation->instructions.items;
    size_t count = annotation->instructions.count;
    size_t after = count_at_most(all, count, link_address, address);
    return after && address - all[after - 1].link_address < MAX(all[after - 1].size, 1) ? after - 1
                                                                                        : count;
}

/* Lists each frame with the address of its instruction, or null. Returns which are worth a row. */
static bool *put_frames(const struct packer *packer, json_t *listing,
                        const struct annotation *annotation, const struct candidate *candidate)
{
    size_t count = annotation->instructions.count;
    bool *is_kept = xcalloc(count, sizeof *is_kept);
    memset(is_kept, count <= LONGEST_WHOLE, count);
    json_t *frames = json_put_array(listing, "frames");
    VECTOR_EACH(frame, &candidate->frames) {
        size_t at = instruction_of(packer, annotation, *frame);
        json_t *address =
            at < count ? json_sprintf("%" PRIx64, annotation->instructions.items[at].link_address)
                       : json_null();
        json_push(frames, json_pack("[Io]", (json_int_t)*frame, address));
        for (size_t i = at - MIN(at, NEARBY); at < count && i < MIN(at + NEARBY + 1, count); i++)
            is_kept[i] = true;
    }
    return is_kept;
}

/* As the typedef OwnCost has them. Their instructions are worth a row. */
static void put_own_costs(const struct profile *profile, json_t *listing,
                          const struct annotation *annotation, const struct candidate *candidate,
                          bool *is_kept)
{
    json_t *costs = json_put_array(listing, "own_costs");
    VECTOR_EACH(own, &candidate->own_costs) {
        const struct profile_frame *frame = &profile->frames.items[(*own)->frame];
        const struct profile_line *line = &profile->lines.items[frame->first_line];
        AUTO_FREE char *file = text_printable(line->file);
        json_push(costs, json_pack("[IooIbI]", (json_int_t)(*own)->metric,
                                   json_sprintf("%" PRIx64, frame->link_address), json_string(file),
                                   (json_int_t)line->number, frame->line_count == 1,
                                   (json_int_t)(*own)->weight));
        size_t after = count_at_most(annotation->instructions.items, annotation->instructions.count,
                                     link_address, frame->link_address);
        if (after)
            is_kept[after - 1] = true;
    }
}

static void put_instructions(struct packer *packer, json_t *listing,
                             const struct annotation *annotation, const bool *is_kept)
{
    json_t *array = json_put_array(listing, "instructions");
    const struct annotated_instruction *previous = NULL;
    VECTOR_EACH(instruction, &annotation->instructions) {
        if (!is_kept[instruction - annotation->instructions.items])
            continue;
        bool is_same_piece = previous && previous->piece == instruction->piece;
        bool follows =
            is_same_piece && (!previous->size ||
                              previous->link_address + previous->size == instruction->link_address);
        json_t *item = instruction_json(instruction, !follows);
        if (instruction->source)
            json_put_count(item, "source", instruction->source);
        json_push(array, item);
        previous = instruction;
    }
    json_put_count(listing, "left_out", annotation->instructions.count - json_array_size(array));
    packer->rows += json_array_size(array);
    packer->decoded += annotation->instructions.count;
}

static void push_listing(struct packer *packer, const struct candidate *candidate)
{
    AUTO(annotation_deinit) struct annotation annotation;
    annotator_annotate(packer->annotator, candidate->function, &annotation);
    json_t *listing = json_push_object(packer->listings);
    json_put_count(listing, "label", candidate->label);
    json_put(listing, "code_fault", json_string(annotation.code_fault));
    json_t *sources = json_put_array(listing, "sources");
    VECTOR_EACH(source, &annotation.sources)
        push_source(packer, sources, source);
    const struct profile *profile = packer->stacks->profile;
    uint32_t binary = profile->functions.items[candidate->function].binary;
    if (profile->binaries.items[binary].kind == PROFILE_BINARY_KERNEL)
        annotation.instructions.count = 0; /* they are only addresses, which a page does not hold */
    AUTO_FREE bool *is_kept = put_frames(packer, listing, &annotation, candidate);
    if (candidate->own_costs.count)
        put_own_costs(profile, listing, &annotation, candidate, is_kept);
    put_instructions(packer, listing, &annotation, is_kept);
    packer->written += annotation_written_size(&annotation);
}

static bool has_room(const struct packer *packer)
{
    return json_array_size(packer->listings) < MAX_FUNCTIONS && packer->decoded < MAX_DECODED &&
           packer->rows < MAX_ROWS && packer->written < MAX_WRITTEN;
}

json_t *page_code_json(struct page_stacks *stacks, const struct selection *held,
                       const struct export_source *source)
{
    json_t *code = json_object();
    struct selection every_metric = selection_with_metric(held, OCCURRENCES_EVERY_METRIC);
    struct packer packer = {
        .stacks = stacks,
        .annotator = annotator_open(&every_metric, &source->originals, !source->omits_source),
        .listings = json_put_array(code, "listings"),
        .files = json_put_object(code, "files"),
    };
    for (uint32_t label = 0; label < stacks->labels.all.count; label++)
        vector_push(&packer.candidates, (struct candidate){.label = label});
    for (size_t metric = 0; metric < stacks->metrics.count; metric++) {
        struct selection view = selection_with_metric(source->selection, metric);
        weigh_candidates(&packer, &view);
    }
    find_frames(&packer);
    if (selection_has_own_costs(source->selection))
        find_own_costs(&packer, source->selection);
    vector_sort(&packer.candidates, compare_candidates);
    VECTOR_EACH(candidate, &packer.candidates) {
        if (candidate->interest > 0 && has_room(&packer))
            push_listing(&packer, candidate);
        vector_deinit(&candidate->frames);
        vector_deinit(&candidate->own_costs);
    }
    vector_deinit(&packer.candidates);
    annotator_close(packer.annotator);
    json_put(code, "omits_source", json_boolean(source->omits_source));
    if (source->source_files)
        *source->source_files = json_object_size(packer.files);
    return code;
}
