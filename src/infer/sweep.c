/* The gap is first cut into runs, wherever control cannot fall through. Runs that a branch spans
 * are then joined, unless a called function lies between. */
#include "infer/sweep.h"

#include "base/search.h"
#include "base/sort.h"

enum { LONGEST_ACCIDENT = 96 }; /* bytes of data that may pass for code */

struct branch {
    uint64_t from, to;
    bool is_conditional;
};

struct call {
    uint64_t target;
};

struct sweep {
    const struct code *code;
    const struct code_bytes *text;
    struct range gap;
    const struct map *dead_ends;
    VECTOR(struct piece) runs;
    VECTOR(struct branch) branches;
    VECTOR(struct call) calls;
    struct map templates; /* the instructions that others run */
};

static void sweep_deinit(struct sweep *sweep)
{
    vector_deinit(&sweep->runs);
    vector_deinit(&sweep->branches);
    vector_deinit(&sweep->calls);
    map_deinit(&sweep->templates);
}

static bool is_aligned(const struct sweep *sweep, uint64_t address)
{
    return address % sweep->code->decoder->function_alignment == 0;
}

static uint64_t skip_padding(const struct sweep *sweep, uint64_t address)
{
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    unsigned unit = sweep->code->decoder->instruction_alignment;
    while (address < sweep->gap.end) {
        code_decode(sweep->code, sweep->text, address, &instruction, effects);
        const uint8_t *bytes = sweep->text->bytes + (address - sweep->text->start);
        bool is_zero = !*bytes && address + unit <= sweep->gap.end &&
                       memcmp(bytes, bytes + 1, unit - 1) == 0 &&
                       (instruction.is_odd || instruction.control == CONTROL_INVALID ||
                        is_aligned(sweep, address + unit) || address + unit == sweep->gap.end);
        if (!instruction.is_filler && !is_zero)
            break;
        address += is_zero ? unit : instruction.size;
    }
    return MIN(address, sweep->gap.end);
}

static void note_target(struct sweep *sweep, uint64_t address,
                        const struct instruction *instruction)
{
    if (!range_holds(sweep->gap, instruction->target))
        return;
    if (instruction_calls_directly(instruction))
        vector_push(&sweep->calls, (struct call){instruction->target});
    else if (instruction_jumps_directly(instruction))
        vector_push(&sweep->branches, (struct branch){address, instruction->target,
                                                      instruction->condition != CONDITION_ALWAYS});
}

/* Compilers put what an instruction runs after the end of its function. */
static void note_template(struct sweep *sweep, uint64_t address, const struct effect *effect)
{
    if (effect->kind != EFFECT_ADDRESS || !range_holds(sweep->gap, effect->offset))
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
        return dead_ends_include(sweep->dead_ends, address, instruction) ||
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
    } while (run.end < sweep->gap.end && !is_last);
    while (run.is_data && !is_aligned(sweep, run.end))
        run.end++;
    run.end = MIN(run.end, sweep->gap.end);
    return run;
}

static void read_runs(struct sweep *sweep)
{
    for (uint64_t at = sweep->gap.start; (at = skip_padding(sweep, at)) < sweep->gap.end;) {
        size_t branch_count = sweep->branches.count, call_count = sweep->calls.count;
        struct piece run = read_run(sweep, at);
        at = run.end;
        if (run.is_data) { /* its branches and calls are only bytes that look like them */
            sweep->branches.count = branch_count;
            sweep->calls.count = call_count;
        }
        vector_push(&sweep->runs, run);
    }
}

/* A function may start with an instruction that only keeps a place. */
static bool starts_with_filler(const struct sweep *sweep, uint64_t target)
{
    return skip_padding(sweep, target) == vector_last(&sweep->runs)->start &&
           target % sweep->code->decoder->function_alignment == 0;
}

static void cut_at_calls(struct sweep *sweep)
{
    __typeof__(sweep->runs) whole = sweep->runs;
    memset(&sweep->runs, 0, sizeof sweep->runs);
    vector_sort_by(&sweep->calls, target);
    size_t next = 0;
    VECTOR_EACH(run, &whole) {
        vector_push(&sweep->runs, *run);
        for (; next < sweep->calls.count && sweep->calls.items[next].target < run->end; next++) {
            uint64_t target = sweep->calls.items[next].target;
            struct piece *last = vector_last(&sweep->runs);
            if (target < last->start && starts_with_filler(sweep, target))
                last->start = target;
            last->is_called |= target == last->start;
            if (target > last->start) {
                last->end = target;
                vector_push(&sweep->runs,
                            (struct piece){target, run->end, true, run->dispatches, run->is_data});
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

/* Sets, for each run, the last one that a branch ties to it. */
static void find_spans(const struct sweep *sweep, uint32_t *reach)
{
    AUTO_FREE uint32_t *called_so_far = xcalloc(sweep->runs.count + 1, sizeof *called_so_far);
    for (size_t i = 0; i < sweep->runs.count; i++)
        called_so_far[i] = (i ? called_so_far[i - 1] : 0) + sweep->runs.items[i].is_called;
    VECTOR_EACH(branch, &sweep->branches) {
        size_t first = run_at(sweep, MIN(branch->from, branch->to));
        size_t last = run_at(sweep, MAX(branch->from, branch->to));
        bool may_be_tail_call =
            !branch->is_conditional &&
            (branch->to < branch->from || (is_aligned(sweep, branch->to) && last > first + 1));
        if (!may_be_tail_call && called_so_far[first] == called_so_far[last])
            reach[first] = MAX(reach[first], last);
    }
}

/* Whether a run looks like one more case of a function's indirect jump. A function would be
 * aligned, and so would the one before it. */
static bool is_case(const struct sweep *sweep, const struct piece *piece, const struct piece *run)
{
    if (!piece->dispatches || run->is_called || run->is_data || !is_aligned(sweep, piece->start))
        return false;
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

void sweep_gap(const struct code *code, struct range gap, struct pieces *pieces)
{
    AUTO(sweep_deinit)
    struct sweep sweep = {code, code_text_at(code, gap.start), gap, &pieces->dead_ends};
    dead_ends_find(code, gap, &pieces->dead_ends);
    read_runs(&sweep);
    cut_at_calls(&sweep);
    mark_near_data(&sweep);
    join_runs(&sweep, pieces);
}
