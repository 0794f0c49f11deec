#include "trace/patch/exits.h"

#include "base/search.h"

/* A region, or as much of one as lies between two entries. A function runs in the stretch that it
 * starts, and in those that it jumps into: its split-off parts, and code that it shares. */
struct stretch {
    struct range range;
    enum region_kind kind;
    enum entry_timing timing; /* of any function that runs in it */
    bool is_needed;           /* a counted function does */
    bool ends_at_callers;     /* it tail-calls a stub, and is timed until that returns */
};

struct direct_call {
    uint64_t target, return_address;
};

struct link {
    struct stretch *from, *to;
};

struct finder {
    struct layout *layout;
    const struct exit_clues *clues;
    VECTOR(struct stretch) stretches; /* by address */
    VECTOR(struct link) links;
    VECTOR(struct hook_place) exits, landings;
    VECTOR(struct direct_call) calls; /* direct ones */
    VECTOR(uint64_t) stub_jumps;      /* those of the exits that go to another file */
};

static bool is_entry(const struct finder *finder, uint64_t address)
{
    const struct entries *functions = finder->clues->functions;
    size_t count = count_at_most(functions->list.items, functions->list.count, start, address);
    return count && functions->list.items[count - 1].start == address;
}

static struct stretch *stretch_at(const struct finder *finder, uint64_t address)
{
    struct stretch *stretches = finder->stretches.items;
    size_t count = count_at_most(stretches, finder->stretches.count, range.start, address);
    return count && address < stretches[count - 1].range.end ? &stretches[count - 1] : NULL;
}

static void list_stretches(struct finder *finder)
{
    const struct entries *functions = finder->clues->functions;
    size_t next = 0;
    VECTOR_EACH(region, &finder->layout->survey->regions) {
        struct stretch stretch = {region->range, region->kind, ENTRY_TIMED};
        vector_push(&finder->stretches, stretch);
        for (;
             next < functions->list.count && functions->list.items[next].start < stretch.range.end;
             next++) {
            stretch.range.start = functions->list.items[next].start;
            if (stretch.range.start == region->range.start)
                continue;
            vector_last(&finder->stretches)->range.end = stretch.range.start;
            vector_push(&finder->stretches, stretch);
        }
    }
}

static bool has_inside(const struct survey *survey, struct range range, unsigned marks)
{
    for (uint64_t at = range.start + 1; at < range.end; at++)
        if (survey_has(survey, at, marks))
            return true;
    return false;
}

/* The next two return false if they cannot tell whether the jump leaves the function. */
static bool note_direct_jump(struct finder *finder, struct stretch *stretch, uint64_t at,
                             uint64_t target)
{
    struct stretch *other = stretch_at(finder, target);
    if (map_get(&finder->layout->loops, at) != MAP_ABSENT)
        return true;
    if (!other || !survey_has(finder->layout->survey, target, MARK_START))
        return false;
    if (other->kind == REGION_STUBS)
        vector_push(&finder->stub_jumps, at);
    if (other->kind == REGION_STUBS || (target == other->range.start && is_entry(finder, target)))
        vector_push(&finder->exits, (struct hook_place){at, NEEDS_EXIT});
    else if (other != stretch)
        vector_push(&finder->links, (struct link){stretch, other});
    return true;
}

/* A tail call and a switch can look alike. The agent tells them apart by the target's FDE. */
static bool note_indirect_jump(struct finder *finder, const struct stretch *stretch, uint64_t at,
                               const struct effect *target, bool has_cases)
{
    const struct code *code = finder->layout->survey->code;
    if (has_cases && entries_frame_at(code, finder->clues->inference, at) == FRAME_OTHER)
        return true;
    bool can_check = stretch->kind == REGION_FDE && target->base != code->arch->sp;
    vector_push(&finder->exits,
                (struct hook_place){at, NEEDS_EXIT | (can_check ? NEEDS_TARGET : 0)});
    return can_check || !has_cases;
}

/* What reading a stretch has shown so far. */
struct reading {
    bool has_cases;
    bool takes_label, jumps_indirectly; /* with both, a jump may be computed to go anywhere */
    bool is_reachable;                  /* the next instruction, from the last */
    bool runs_on;                       /* the same, but for a call, which need not return */
};

static bool can_hook(const struct finder *finder, uint64_t at)
{
    const struct rewriter *rewriter = finder->layout->rewriter;
    if (!rewriter->can_hook_exit)
        return true;
    struct instruction instruction;
    struct original original = layout_decode(finder->layout, at, &instruction);
    return instruction_jumps_directly(&instruction) || rewriter->can_hook_exit(&original);
}

/* Returns false if the exits cannot be known. */
static bool read_instruction(struct finder *finder, struct stretch *stretch,
                             struct reading *reading, uint64_t at,
                             const struct instruction *instruction, const struct effect *effects)
{
    struct range inside = {stretch->range.start + 1, stretch->range.end};
    reading->is_reachable = instruction_continues(instruction);
    if (!instruction->is_filler)
        reading->runs_on = reading->is_reachable && instruction->control != CONTROL_CALL;
    reading->takes_label |= instruction->effect_count && effects[0].kind == EFFECT_ADDRESS &&
                            range_holds(inside, effects[0].offset);
    if (instruction_calls_directly(instruction))
        vector_push(&finder->calls,
                    (struct direct_call){instruction->target, at + instruction->size});
    if (instruction->control == CONTROL_RETURN)
        vector_push(&finder->exits, (struct hook_place){at, NEEDS_EXIT});
    if (instruction_jumps_directly(instruction))
        return note_direct_jump(finder, stretch, at, instruction->target);
    if (instruction->control != CONTROL_JUMP)
        return instruction->control != CONTROL_INVALID;
    reading->jumps_indirectly = true;
    return instruction->effect_count &&
           note_indirect_jump(finder, stretch, at, &effects[0],
                              reading->has_cases || reading->takes_label);
}

/* Also marks the padding inside it as spare, since many a return has no other room. */
static bool read_stretch(struct finder *finder, struct stretch *stretch)
{
    struct survey *survey = finder->layout->survey;
    const struct code_bytes *text = code_text_at(survey->code, stretch->range.start);
    struct reading reading = {has_inside(survey, stretch->range, MARK_CASE | MARK_POINTED),
                              .is_reachable = true, .runs_on = true};
    AUTO_VECTOR(struct range) padding = {0};
    bool is_known = stretch->kind != REGION_NEAR_DATA;
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    for (uint64_t at = stretch->range.start; at < stretch->range.end; at += instruction.size) {
        code_decode(survey->code, text, at, &instruction, effects);
        if (!reading.is_reachable && instruction.is_filler &&
            !has_inside(survey, (struct range){at - 1, at + instruction.size}, MARK_TARGET))
            vector_push(&padding, (struct range){at, at + instruction.size});
        else
            is_known &= read_instruction(finder, stretch, &reading, at, &instruction, effects);
    }
    bool may_jump_anywhere = reading.takes_label && reading.jumps_indirectly;
    if (!is_known || reading.runs_on ||
        (may_jump_anywhere && !layout_is_one_for_one(finder->layout)))
        return false;
    VECTOR_EACH(range, &padding)
        for (uint64_t at = range->start; at < range->end; at++)
            survey_mark(survey, at, MARK_SPARE);
    return true;
}

static void read_stretches(struct finder *finder)
{
    const struct survey *survey = finder->layout->survey;
    VECTOR_EACH(stretch, &finder->stretches)
        if (stretch->kind == REGION_STUBS || stretch->kind == REGION_DATA ||
            !read_stretch(finder, stretch))
            stretch->timing = ENTRY_EXITS_UNKNOWN;
    VECTOR_EACH(leap, &survey->leaps) {
        struct link link = {stretch_at(finder, leap->from), stretch_at(finder, leap->to)};
        if (leap->kind == LEAP_INDIRECT && link.from && link.to && !is_entry(finder, leap->to))
            vector_push(&finder->links, link);
    }
    VECTOR_EACH(call, &finder->calls)
        if (map_get(&finder->clues->setjmp_stubs, call->target) != MAP_ABSENT)
            vector_push(&finder->landings,
                        (struct hook_place){call->return_address, NEEDS_LANDING});
    VECTOR_EACH(pad, &survey->landing_pads)
        if (survey_has(survey, *pad, MARK_START))
            vector_push(&finder->landings, (struct hook_place){*pad, NEEDS_LANDING});
}

/* Need spreads along the links, and what prevents timing spreads against them. */
static void spread(struct finder *finder)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        VECTOR_EACH(link, &finder->links) {
            struct stretch *from = link->from, *to = link->to;
            has_changed |= (from->is_needed && !to->is_needed) ||
                           (from->timing == ENTRY_TIMED && to->timing != ENTRY_TIMED);
            to->is_needed |= from->is_needed;
            from->timing = from->timing == ENTRY_TIMED ? to->timing : from->timing;
        }
    }
}

static bool is_worth_hooking(const struct finder *finder, const struct hook_place *place)
{
    const struct stretch *stretch = stretch_at(finder, place->address);
    return stretch && stretch->is_needed && stretch->timing != ENTRY_EXITS_UNKNOWN;
}

/* A landing without room does less harm: the calls that it ends are noticed at the next hook. */
static void add_hooks(struct finder *finder)
{
    VECTOR_EACH(place, &finder->exits)
        if (!can_hook(finder, place->address))
            stretch_at(finder, place->address)->timing = ENTRY_EXITS_UNKNOWN;
    vector_keep_if(place, &finder->exits, is_worth_hooking(finder, place));
    vector_keep_if(place, &finder->landings, is_worth_hooking(finder, place));
    layout_add_hooks(finder->layout, finder->exits.items, finder->exits.count);
    layout_add_hooks(finder->layout, finder->landings.items, finder->landings.count);
    VECTOR_EACH(place, &finder->exits)
        if (!layout_moves(finder->layout, place->address))
            stretch_at(finder, place->address)->timing = ENTRY_EXIT_CRAMPED;
}

static bool is_only_called_directly(const struct finder *finder, uint64_t function)
{
    const struct survey *survey = finder->layout->survey;
    const struct leap *leaps;
    return survey_has(survey, function, MARK_CALLED) &&
           !survey_has(survey, function, MARK_POINTED) &&
           map_get(&finder->clues->exported, function) == MAP_ABSENT &&
           !survey_leaps_into(survey, (struct range){function, function + 1}, &leaps);
}

/* The stretch of the callee, if that is still to end at its callers; or else NULL. */
static struct stretch *awaited_by(const struct finder *finder, const struct direct_call *call)
{
    struct stretch *callee = stretch_at(finder, call->target);
    return callee && callee->ends_at_callers ? callee : NULL;
}

/* `void nap(void) { sleep(1); }` is a single jump, but the second should be its own. */
static void hook_return_addresses(struct finder *finder)
{
    VECTOR_EACH(jump, &finder->stub_jumps) {
        struct stretch *stretch = stretch_at(finder, *jump);
        stretch->ends_at_callers = stretch->is_needed && stretch->timing == ENTRY_TIMED &&
                                   is_only_called_directly(finder, stretch->range.start);
    }
    VECTOR_EACH(link, &finder->links)
        if (link->from != link->to && is_entry(finder, link->from->range.start))
            link->to->ends_at_callers = false;
    VECTOR_EACH(call, &finder->calls) {
        struct stretch *callee = awaited_by(finder, call);
        const struct stretch *caller = stretch_at(finder, call->return_address - 1);
        if (callee)
            callee->ends_at_callers = caller && call->return_address < caller->range.end &&
                                      caller->timing != ENTRY_EXITS_UNKNOWN;
    }
    AUTO_VECTOR(struct hook_place) places = {0};
    VECTOR_EACH(call, &finder->calls)
        if (awaited_by(finder, call))
            vector_push(&places, (struct hook_place){call->return_address, NEEDS_LANDING});
    layout_add_hooks(finder->layout, places.items, places.count);
}

static void drop_awaited_exits(struct finder *finder)
{
    VECTOR_EACH(call, &finder->calls) {
        struct stretch *callee = awaited_by(finder, call);
        if (callee)
            callee->ends_at_callers = layout_moves(finder->layout, call->return_address);
    }
    VECTOR_EACH(jump, &finder->stub_jumps)
        if (stretch_at(finder, *jump)->ends_at_callers)
            layout_drop_exit(finder->layout, *jump);
}

static void finder_deinit(struct finder *finder)
{
    vector_deinit(&finder->stretches);
    vector_deinit(&finder->links);
    vector_deinit(&finder->exits);
    vector_deinit(&finder->landings);
    vector_deinit(&finder->calls);
    vector_deinit(&finder->stub_jumps);
}

void exits_patch(struct layout *layout, struct entries *counted, const struct exit_clues *clues)
{
    AUTO(finder_deinit) struct finder finder = {layout, clues};
    list_stretches(&finder);
    read_stretches(&finder);
    VECTOR_EACH(entry, &counted->list)
        stretch_at(&finder, entry->start)->is_needed = !entry->omission;
    spread(&finder);
    add_hooks(&finder);
    spread(&finder);
    hook_return_addresses(&finder);
    drop_awaited_exits(&finder);
    VECTOR_EACH(entry, &counted->list)
        if (!entry->omission)
            entry->timing = stretch_at(&finder, entry->start)->timing;
}
