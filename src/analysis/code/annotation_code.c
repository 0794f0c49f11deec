/* The instructions of an annotation. */
#include "analysis/code/annotator.h"
#include "base/search.h"
#include "base/sort.h"

struct lister {
    const struct annotating *work;
    struct disassembly *disassembly; /* NULL if the code cannot be shown */
    VECTOR(const struct piece *) pieces;
    struct map seen_pieces, listed; /* sets of addresses */
    struct map addresses;           /* by frame: the position in `starts` of its instruction */
    VECTOR(uint64_t) starts;
};

/* The outermost of the places that is in the function, or their count. */
static uint32_t depth_of(const char *function, const struct place *places, uint32_t count)
{
    uint32_t depth = 0;
    while (depth < count && places[depth].function != function)
        depth++;
    return depth;
}

static bool is_first_time(struct map *set, uint64_t key)
{
    size_t count = set->count;
    map_set(set, key, true);
    return set->count > count;
}

static void list_instruction(struct lister *lister, const struct piece *piece,
                             const struct disassembled *decoded)
{
    struct annotation *annotation = lister->work->annotation;
    if (!is_first_time(&lister->listed, decoded->link_address))
        return;
    uint64_t target = decoded->target;
    bool leaves = target && (decoded->is_call || target < piece->start || target >= piece->end);
    uint32_t depth = depth_of(annotation->name, decoded->places, decoded->place_count);
    vector_push(
        &annotation->instructions,
        (struct annotated_instruction){
            .link_address = decoded->link_address,
            .text = disassembly_text(lister->disassembly, piece, decoded),
            .piece = piece->name,
            .places = decoded->places,
            .place_count = decoded->place_count,
            .depth = depth % decoded->place_count,
            .target = target,
            .target_name = leaves ? disassembly_name_address(lister->disassembly, target) : "",
            .size = decoded->size,
            .is_call = decoded->is_call,
        });
}

static const struct place *places_of(struct annotator *annotator, const struct profile_frame *frame)
{
    const struct profile *profile = annotator->profile;
    struct place **known = &annotator->frame_places[frame - profile->frames.items];
    if (*known)
        return *known;
    struct place *places = arena_allocate(&annotator->places, frame->line_count * sizeof *places);
    for (uint32_t i = 0; i < frame->line_count; i++) {
        const struct profile_line *line = &profile->lines.items[frame->first_line + i];
        const char *function = profile->functions.items[line->function].name;
        places[i] = (struct place){phrase_keep(&annotator->strings, function),
                                   phrase_keep(&annotator->strings, line->file), line->number};
    }
    return *known = places;
}

/* Without code, the profile still knows the address and its places. */
static void list_frame(struct lister *lister, const struct profile_frame *frame)
{
    struct annotation *annotation = lister->work->annotation;
    if (!is_first_time(&lister->listed, frame->link_address))
        return;
    const struct place *places = places_of(lister->work->annotator, frame);
    vector_push(&annotation->instructions,
                (struct annotated_instruction){
                    .link_address = frame->link_address,
                    .text = "",
                    .piece = places->function,
                    .places = places,
                    .place_count = frame->line_count,
                    .depth = depth_of(annotation->name, places, frame->line_count),
                    .target_name = "",
                });
}

/* A part that the compiler split off, such as a cold one, goes by the name of the whole. */
static void follow_jump(struct lister *lister, const struct piece *piece,
                        const struct disassembled *jump)
{
    if (!jump->target || jump->is_call ||
        (jump->target >= piece->start && jump->target < piece->end) ||
        disassembly_function_at(lister->disassembly, jump->target) != jump->places->function)
        return;
    const struct piece *part = disassembly_piece(lister->disassembly, jump->target);
    if (part && is_first_time(&lister->seen_pieces, part->start))
        vector_push(&lister->pieces, part);
}

/* Lists what belongs to the function, and returns whether anything did. */
static bool list_piece(struct lister *lister, const struct piece *piece, bool takes_all)
{
    const char *function = lister->work->annotation->name;
    bool has_any = false;
    VECTOR_EACH(decoded, &piece->instructions) {
        if (!takes_all &&
            depth_of(function, decoded->places, decoded->place_count) == decoded->place_count)
            continue;
        has_any = true;
        list_instruction(lister, piece, decoded);
        follow_jump(lister, piece, decoded);
    }
    return has_any;
}

/* Lists the code around an occurrence, and returns the start of its instruction. */
static uint64_t list_around(struct lister *lister, const struct occurrence *occurrence)
{
    const struct profile_frame *frame = annotating_frame(lister->work, occurrence);
    const struct piece *piece =
        lister->disassembly ? disassembly_piece(lister->disassembly, frame->link_address) : NULL;
    if (!piece) {
        if (lister->disassembly)
            lister->work->annotation->code_fault =
                "nothing tells where some of the code starts and ends, or it is over 4 MiB";
        list_frame(lister, frame);
        return frame->link_address;
    }
    /* This machine's debug files may give the function another name than the recorder's did. */
    if (is_first_time(&lister->seen_pieces, piece->start) && !list_piece(lister, piece, false) &&
        occurrence->line == frame->first_line)
        list_piece(lister, piece, true);
    while (lister->pieces.count)
        list_piece(lister, lister->pieces.items[--lister->pieces.count], false);
    const struct disassembled *all = piece->instructions.items;
    size_t count = count_at_most(all, piece->instructions.count, link_address, frame->link_address);
    list_instruction(lister, piece, &all[count - 1]);
    return all[count - 1].link_address;
}

static struct annotated_instruction *find(const struct annotation *annotation, uint64_t start)
{
    struct annotated_instruction *all = annotation->instructions.items;
    size_t count = count_at_most(all, annotation->instructions.count, link_address, start);
    return count && all[count - 1].link_address == start ? &all[count - 1] : NULL;
}

static void add_costs(const struct lister *lister)
{
    const struct annotating *work = lister->work;
    const struct occurrence *previous = NULL;
    VECTOR_EACH(occurrence, &work->list.all) {
        if (!annotating_is_placed(work, occurrence))
            continue;
        /* A function that is inlined into itself has several lines in one frame. */
        if (previous && previous->rank == occurrence->rank)
            continue;
        previous = occurrence;
        uint64_t start = lister->starts.items[map_get(&lister->addresses, occurrence->frame)];
        struct cost *cost = &find(work->annotation, start)->cost;
        cost_add_total(cost, occurrence);
        cost->self += occurrence->is_site ? 0 : occurrence->self;
        cost->calls += occurrence->calls;
    }
}

void annotate_code(const struct annotating *work)
{
    struct annotation *annotation = work->annotation;
    struct local_binary *local = &work->annotator->binaries[work->binary];
    struct lister lister = {work, *local->fault ? NULL : &local->disassembly};
    VECTOR_EACH(occurrence, &work->list.all) {
        size_t fresh = lister.starts.count;
        if (map_intern(&lister.addresses, occurrence->frame, fresh) == fresh)
            vector_push(&lister.starts, list_around(&lister, occurrence));
    }
    vector_sort_by(&annotation->instructions, link_address);
    add_costs(&lister);
    VECTOR_EACH(jump, &annotation->instructions) {
        struct annotated_instruction *target =
            jump->target && !jump->is_call ? find(annotation, jump->target) : NULL;
        if (target)
            target->is_jump_target = true;
    }
    vector_deinit(&lister.pieces);
    map_deinit(&lister.seen_pieces);
    map_deinit(&lister.listed);
    map_deinit(&lister.addresses);
    vector_deinit(&lister.starts);
}
