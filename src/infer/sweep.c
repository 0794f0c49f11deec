/* The chunk is first cut into runs, wherever control cannot fall through. Runs that a branch spans
 * are then joined, unless a function starts between them: one that is called, or pointed to. */
#include "infer/sweep.h"

#include "base/search.h"
#include "base/sort.h"

enum { LONGEST_ACCIDENT = 96 }; /* bytes of data that may pass for code */

struct branch {
    uint64_t from, to;
    bool is_conditional;
};

struct call {
    uint64_t target, after;
    bool ends_run;
};

/* A place inside a run where a function starts. */
struct cut {
    uint64_t address;
    bool is_called;
};

struct sweep {
    const struct code *code;
    const struct code_bytes *text;
    struct range range;
    struct map *noreturn_calls;
    VECTOR(struct piece) runs;
    VECTOR(struct branch) branches;
    VECTOR(struct call) calls; /* the direct ones, to anywhere */
    VECTOR(struct cut) cuts;
    struct map templates; /* the instructions that others run */
    bool is_compact;      /* as in struct pieces */
};

static void sweep_deinit(struct sweep *sweep)
{
    vector_deinit(&sweep->runs);
    vector_deinit(&sweep->branches);
    vector_deinit(&sweep->calls);
    vector_deinit(&sweep->cuts);
    map_deinit(&sweep->templates);
}

static bool is_aligned(const struct sweep *sweep, uint64_t address)
{
    return address % sweep->code->decoder->function_alignment == 0;
}

static bool may_be_start(const struct sweep *sweep, uint64_t address)
{
    return sweep->is_compact || is_aligned(sweep, address);
}

static uint64_t skip_padding(const struct sweep *sweep, uint64_t address)
{
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    unsigned unit = sweep->code->decoder->instruction_alignment;
    while (address < sweep->range.end) {
        code_decode(sweep->code, sweep->text, address, &instruction, effects);
        const uint8_t *bytes = sweep->text->bytes + (address - sweep->text->start);
        bool is_zero = !*bytes && address + unit <= sweep->range.end &&
                       memcmp(bytes, bytes + 1, unit - 1) == 0 &&
                       (instruction.is_odd || instruction.control == CONTROL_INVALID ||
                        is_aligned(sweep, address + unit) || address + unit == sweep->range.end);
        if (!instruction.is_filler && !is_zero)
            break;
        address += is_zero ? unit : instruction.size;
    }
    return MIN(address, sweep->range.end);
}

static void note_target(struct sweep *sweep, uint64_t address,
                        const struct instruction *instruction)
{
    if (instruction_calls_directly(instruction))
        vector_push(&sweep->calls, (struct call){instruction->target, address + instruction->size});
    else if (instruction_jumps_directly(instruction) &&
             range_holds(sweep->range, instruction->target))
        vector_push(&sweep->branches, (struct branch){address, instruction->target,
                                                      instruction->condition != CONDITION_ALWAYS});
}

/* Compilers put what an instruction runs after the end of its function. */
static void note_template(struct sweep *sweep, uint64_t address, const struct effect *effect)
{
    if (effect->kind != EFFECT_ADDRESS || !range_holds(sweep->range, effect->offset))
        return;
    map_set(&sweep->templates, effect->offset, 0);
    vector_push(&sweep->branches, (struct branch){address, effect->offset, true});
}

/* A call that is followed by padding up to where a function could start may not return. */
static bool may_end_function(const struct sweep *sweep, uint64_t after_call)
{
    uint64_t next = skip_padding(sweep, after_call);
    return next != after_call && is_aligned(sweep, next);
}

static bool ends_run(const struct sweep *sweep, uint64_t address,
                     const struct instruction *instruction)
{
    if (instruction->control == CONTROL_CALL)
        return noreturn_includes(sweep->noreturn_calls, address, instruction) ||
               may_end_function(sweep, address + instruction->size);
    return !instruction_continues(instruction) ||
           (sweep->templates.count && map_get(&sweep->templates, address) != MAP_ABSENT);
}

static struct piece read_run(struct sweep *sweep, uint64_t start)
{
    struct piece run = {start, start};
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    bool is_last;
    do {
        code_decode(sweep->code, sweep->text, run.end, &instruction, effects);
        if (instruction.control != CONTROL_NEXT)
            note_target(sweep, run.end, &instruction);
        else if (instruction.runs_another)
            note_template(sweep, run.end, effects);
        run.dispatches |= instruction.control == CONTROL_JUMP && instruction.is_indirect;
        run.is_data = instruction.control == CONTROL_INVALID || instruction.is_odd;
        is_last = run.is_data || ends_run(sweep, run.end, &instruction);
        run.end += run.is_data ? 1 : instruction.size;
    } while (run.end < sweep->range.end && !is_last);
    while (run.is_data && !is_aligned(sweep, run.end))
        run.end++;
    run.end = MIN(run.end, sweep->range.end);
    return run;
}

static void read_runs(struct sweep *sweep)
{
    for (uint64_t at = sweep->range.start; (at = skip_padding(sweep, at)) < sweep->range.end;) {
        size_t branch_count = sweep->branches.count, call_count = sweep->calls.count;
        struct piece run = read_run(sweep, at);
        at = run.end;
        if (run.is_data) { /* its branches and calls are only bytes that look like them */
            sweep->branches.count = branch_count;
            sweep->calls.count = call_count;
        }
        if (sweep->calls.count && vector_last(&sweep->calls)->after == run.end)
            vector_last(&sweep->calls)->ends_run = true;
        vector_push(&sweep->runs, run);
    }
}

bool sweep_lowers_sp(const struct code *code, const struct instruction *instruction,
                     const struct effect *effects)
{
    unsigned sp = code->arch->sp;
    for (const struct effect *effect = effects; effect < effects + instruction->effect_count;
         effect++)
        if (effect->kind == EFFECT_SET && effect->reg == sp && effect->base == sp)
            return effect->offset < 0;
    return false;
}

static bool opens_frame(const struct sweep *sweep, uint64_t address)
{
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    if (!may_be_start(sweep, address) ||
        (address = skip_padding(sweep, address)) == sweep->range.end)
        return false;
    code_decode(sweep->code, sweep->text, address, &instruction, effects);
    return sweep_lowers_sp(sweep->code, &instruction, effects);
}

/* A call that does not return may end just where the next function is aligned, with no padding to
 * show it. The other calls to the same function tell. */
static void weigh_calls(struct sweep *sweep, const struct call *first, const struct call *end)
{
    size_t ending = 0, continuing = 0, before_function = 0;
    for (const struct call *call = first; call < end; call++) {
        ending += call->ends_run;
        before_function += call->ends_run && opens_frame(sweep, skip_padding(sweep, call->after));
        continuing += !call->ends_run && !is_aligned(sweep, call->after);
    }
    if (before_function > MAX(continuing, 1))
        noreturn_add(sweep->noreturn_calls, first->target);
    for (const struct call *call = first; call < end && ending >= continuing; call++)
        if (!call->ends_run && is_aligned(sweep, call->after) &&
            (ending > continuing || opens_frame(sweep, call->after)))
            vector_push(&sweep->cuts, (struct cut){call->after});
}

/* The calls are in the order of their targets. */
static bool calls_mostly_unaligned(const struct sweep *sweep)
{
    size_t count = 0, aligned = 0;
    VECTOR_EACH(call, &sweep->calls) {
        if (!range_holds(sweep->range, call->target) ||
            (call > sweep->calls.items && call[-1].target == call->target))
            continue;
        count++;
        aligned += is_aligned(sweep, call->target);
    }
    return 2 * aligned < count;
}

/* In compact code no padding shows that a call does not return. A pointer to what follows does,
 * unless that is a case of a switch, which is joined to its function again. */
static void cut_where_pointed_to(struct sweep *sweep, struct pointers *pointers)
{
    VECTOR_EACH(call, &sweep->calls)
        if (pointers_lead_to(pointers, call->after, (struct range){0}, true))
            vector_push(&sweep->cuts, (struct cut){call->after});
}

static void list_cuts(struct sweep *sweep, struct pointers *pointers)
{
    vector_sort_by(&sweep->calls, target);
    const struct call *calls = sweep->calls.items;
    for (size_t first = 0, end = 0; first < sweep->calls.count; first = end) {
        while (end < sweep->calls.count && calls[end].target == calls[first].target)
            end++;
        if (range_holds(sweep->range, calls[first].target))
            vector_push(&sweep->cuts, (struct cut){calls[first].target, true});
        weigh_calls(sweep, calls + first, calls + end);
    }
    sweep->is_compact = calls_mostly_unaligned(sweep);
    if (sweep->is_compact)
        cut_where_pointed_to(sweep, pointers);
    vector_sort_by(&sweep->cuts, address);
}

/* A function may start with an instruction that only keeps a place. */
static bool starts_with_filler(const struct sweep *sweep, uint64_t target)
{
    return skip_padding(sweep, target) == vector_last(&sweep->runs)->start &&
           target % sweep->code->decoder->function_alignment == 0;
}

static void cut_runs(struct sweep *sweep)
{
    __typeof__(sweep->runs) whole = sweep->runs;
    memset(&sweep->runs, 0, sizeof sweep->runs);
    size_t next = 0;
    VECTOR_EACH(run, &whole) {
        vector_push(&sweep->runs, *run);
        for (; next < sweep->cuts.count && sweep->cuts.items[next].address < run->end; next++) {
            uint64_t target = sweep->cuts.items[next].address;
            bool is_called = sweep->cuts.items[next].is_called;
            struct piece *last = vector_last(&sweep->runs);
            if (target < last->start && starts_with_filler(sweep, target))
                last->start = target;
            last->is_called |= is_called && target == last->start;
            if (target > last->start) {
                last->end = target;
                vector_push(&sweep->runs, (struct piece){target, run->end, is_called,
                                                         run->dispatches, run->is_data});
            }
        }
    }
    vector_deinit(&whole);
}

static void spread_suspicion(struct piece *to, const struct piece *from)
{
    bool touches = to->start == from->end || to->end == from->start;
    to->is_near_data |= touches && (from->is_data || from->is_near_data);
}

static void mark_near_data(struct sweep *sweep)
{
    struct piece *runs = sweep->runs.items;
    for (size_t i = 1; i < sweep->runs.count; i++)
        spread_suspicion(&runs[i], &runs[i - 1]);
    for (size_t i = sweep->runs.count; i-- > 1;)
        spread_suspicion(&runs[i - 1], &runs[i]);
}

static size_t run_at(const struct sweep *sweep, uint64_t address)
{
    return MAX(count_at_most(sweep->runs.items, sweep->runs.count, start, address), 1) - 1;
}

/* Of a branch between two runs. One to the very next may only skip the padding before a loop. */
static bool may_be_tail_call(const struct sweep *sweep, const struct branch *branch, size_t first,
                             size_t last)
{
    if (branch->is_conditional || branch->to < branch->from)
        return !branch->is_conditional;
    return is_aligned(sweep, branch->to) &&
           (last > first + 1 ||
            (branch->to == sweep->runs.items[last].start && opens_frame(sweep, branch->to)));
}

static bool is_entry(const struct piece *run)
{
    return run->is_called || run->is_pointed_to;
}

/* Sets, for each run, the last one that a branch ties to it. */
static void find_spans(const struct sweep *sweep, uint32_t *reach)
{
    AUTO_FREE uint32_t *entries_so_far = xcalloc(sweep->runs.count + 1, sizeof *entries_so_far);
    for (size_t i = 0; i < sweep->runs.count; i++)
        entries_so_far[i] = (i ? entries_so_far[i - 1] : 0) + is_entry(&sweep->runs.items[i]);
    VECTOR_EACH(branch, &sweep->branches) {
        size_t first = run_at(sweep, MIN(branch->from, branch->to));
        size_t last = run_at(sweep, MAX(branch->from, branch->to));
        if (!may_be_tail_call(sweep, branch, first, last) &&
            entries_so_far[first] == entries_so_far[last])
            reach[first] = MAX(reach[first], last);
    }
}

/* Whether a run looks like one more case of a function's indirect jump. A function would be
 * aligned, and so would the one before it. */
static bool is_case(const struct sweep *sweep, const struct piece *piece, const struct piece *run)
{
    if (!piece->dispatches || is_entry(run) || run->is_data || !may_be_start(sweep, piece->start))
        return false;
    if (sweep->is_compact)
        return !opens_frame(sweep, run->start);
    bool is_last = run == vector_last(&sweep->runs);
    bool is_packed = run->start == piece->end && !is_aligned(sweep, run[-1].start) && !is_last &&
                     run[1].start == run->end && !is_aligned(sweep, run[1].start);
    return !is_aligned(sweep, run->start) || is_packed;
}

/* Whether a run lies in the same table as a piece. Short stretches of a table happen to decode. */
static bool is_more_data(const struct sweep *sweep, const struct piece *piece,
                         const struct piece *run)
{
    const struct piece *end = sweep->runs.items + sweep->runs.count;
    for (; piece->is_data && run < end && !run->is_called; run++) {
        if (run->is_data)
            return true;
        if (run->end - piece->end > LONGEST_ACCIDENT)
            break;
    }
    return false;
}

static void join_runs(const struct sweep *sweep, struct pieces *pieces)
{
    AUTO_FREE uint32_t *reach = xcalloc(sweep->runs.count + 1, sizeof *reach);
    find_spans(sweep, reach);
    size_t tied = 0;
    for (size_t i = 0; i < sweep->runs.count; i++) {
        const struct piece *run = &sweep->runs.items[i];
        struct piece *piece = i ? vector_last(&pieces->list) : NULL;
        if (piece && (i <= tied || is_case(sweep, piece, run) || is_more_data(sweep, piece, run))) {
            piece->end = run->end;
            piece->dispatches |= run->dispatches;
        } else {
            vector_push(&pieces->list, *run);
        }
        tied = MAX(tied, reach[i]);
    }
}

/* A routine may branch into another some way off, which joins all that lie between. Returns whether
 * pointers show that a piece has several. */
static bool find_routines(struct sweep *sweep, const struct pieces *pieces,
                          struct pointers *pointers)
{
    enum { LONGEST_RETURN = 4 }; /* a lone one is not worth a search */
    bool has_found = false;
    const struct piece *piece = pieces->list.items;
    VECTOR_EACH(run, &sweep->runs) {
        piece += run->start >= piece->end;
        if (run->start == piece->start || piece->is_data || run->is_data ||
            !may_be_start(sweep, run->start) || run->end - run->start <= LONGEST_RETURN)
            continue;
        run->is_pointed_to = pointers_lead_to(
            pointers, run->start, (struct range){piece->start, piece->end}, !piece->dispatches);
        has_found |= run->is_pointed_to;
    }
    return has_found;
}

void sweep_chunk(struct pointers *of_file, struct chunk chunk, struct pieces *pieces)
{
    const struct code *code = of_file->code;
    struct range range = chunk.range;
    AUTO(sweep_deinit)
    struct sweep sweep = {code, code_text_at(code, range.start), range, &pieces->noreturn_calls};
    if (skip_padding(&sweep, range.start) == range.end)
        return;
    if (chunk.is_called)
        vector_push(&sweep.cuts, (struct cut){range.start, true});
    noreturn_find(code, range, &pieces->noreturn_calls);
    read_runs(&sweep);
    AUTO(pointers_deinit) struct pointers of_chunk = {code, range};
    struct pointers *pointers = pointers_afford_file(code) ? of_file : &of_chunk;
    list_cuts(&sweep, pointers);
    pieces->is_compact = sweep.is_compact;
    cut_runs(&sweep);
    mark_near_data(&sweep);
    join_runs(&sweep, pieces);
    if (find_routines(&sweep, pieces, pointers)) {
        pieces->list.count = 0;
        join_runs(&sweep, pieces);
    }
}

bool sweep_opens_frame(const struct code *code, struct range range, bool is_compact)
{
    struct sweep sweep = {code, code_text_at(code, range.start), range, .is_compact = is_compact};
    return opens_frame(&sweep, range.start);
}

bool sweep_may_end_function(const struct code *code, struct range gap, uint64_t after_call)
{
    return may_end_function(&(struct sweep){code, code_text_at(code, gap.start), gap}, after_call);
}

void pieces_deinit(struct pieces *pieces)
{
    vector_deinit(&pieces->list);
    map_deinit(&pieces->noreturn_calls);
}
