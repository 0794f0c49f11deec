#include "binary/rows/calls.h"

#include "base/hash.h"

enum {
    MAX_FOLLOWED = 32,             /* functions that one call may reach by jumps */
    MAX_FUNCTION_SIZE = 256 << 10, /* that is read to find its jumps */
    STRETCH_SIZE = 64 << 10,
    NEAR_STRETCHES = 4, /* on each side */
};

/* Goes straight through a copy of some code. */
struct reader {
    const struct decoder *decoder;
    uint8_t *bytes;
    struct range range;
    uint64_t next;
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
};

/* Returns whether it has all of the range. */
static bool reader_init(struct reader *reader, const struct elf_file *file, struct range range)
{
    size_t size = MIN(range.end - range.start, MAX_FUNCTION_SIZE);
    *reader = (struct reader){decoder_for(file->arch), xmalloc(size + 1), .next = range.start};
    size = reader->decoder ? elf_file_peek(file, range.start, reader->bytes, size) : 0;
    reader->range = (struct range){range.start, range.start + size};
    return reader->range.end == range.end;
}

static bool reader_next(struct reader *reader)
{
    if (reader->next >= reader->range.end)
        return false;
    reader->decoder->decode(reader->bytes + (reader->next - reader->range.start),
                            reader->range.end - reader->next, reader->next, &reader->instruction,
                            reader->effects);
    reader->next += reader->instruction.size;
    return true;
}

static void reader_deinit(struct reader *reader)
{
    free(reader->bytes);
}

void calls_deinit(struct calls *calls)
{
    map_deinit(&calls->distances);
    map_deinit(&calls->fits);
    map_deinit(&calls->stretches);
    map_deinit(&calls->called);
    map_deinit(&calls->taken);
}

/* Where the bytes can be read as several calls, the shortest counts. */
bool calls_direct_target(struct nearby_code code, uint64_t return_address, uint64_t *target)
{
    const struct decoder *decoder = decoder_for(code.arch);
    size_t size = 1;
    while (size <= code.before && !code.arch->ends_with_call(code.at - size, size))
        size++;
    if (!decoder || size > code.before)
        return false;
    struct instruction call;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    decoder->decode(code.at - size, size, return_address - size, &call, effects);
    *target = call.target;
    return instruction_calls_directly(&call);
}

void calls_note(struct calls *calls, uint64_t return_address, struct nearby_code code)
{
    uint64_t target;
    if (!calls_direct_target(code, return_address, &target))
        return;
    int64_t distance = (int64_t)(target - return_address);
    if (distance == (int32_t)distance)
        map_set(&calls->distances, return_address, distance);
}

/* Empty if no FDE covers the address. */
static struct range function_at(struct calls *calls, uint64_t link_address)
{
    struct fde fde;
    return row_sources_find_fde(calls->sources, link_address, &fde) == CFI_OK
               ? (struct range){fde.start, fde.end}
               : (struct range){0};
}

/* The functions that control can get to from a call's target without another call. */
struct search {
    struct calls *calls;
    struct range callee;
    size_t count;
    struct range reached[MAX_FOLLOWED];
};

/* This and the next give CALL_MISSES for as long as the search must go on. */
static enum call_fit reach(struct search *search, uint64_t link_address)
{
    if (range_holds(search->callee, link_address))
        return CALL_FITS;
    for (size_t i = 0; i < search->count; i++)
        if (range_holds(search->reached[i], link_address))
            return CALL_MISSES;
    struct range function = function_at(search->calls, link_address);
    if (!function.end || search->count == MAX_FOLLOWED)
        return CALL_MAY_FIT;
    search->reached[search->count++] = function;
    return CALL_MISSES;
}

/* A function that calls into its own body may then replace the return address, as a retpoline does.
 */
static bool may_go_anywhere(const struct instruction *instruction, struct range function)
{
    return instruction->control == CONTROL_INVALID ||
           (instruction->control == CONTROL_JUMP && instruction->is_indirect) ||
           (instruction_calls_directly(instruction) && instruction->target != function.start &&
            range_holds(function, instruction->target));
}

static enum call_fit follow_exits(struct search *search, struct range function)
{
    AUTO(reader_deinit) struct reader reader;
    if (!reader_init(&reader, search->calls->sources->file, function))
        return CALL_MAY_FIT;
    const struct instruction *instruction = &reader.instruction;
    enum call_fit fit = CALL_MISSES;
    bool falls_through = true;
    while (fit == CALL_MISSES && reader_next(&reader)) {
        if (may_go_anywhere(instruction, function))
            fit = CALL_MAY_FIT;
        else if (instruction_jumps_directly(instruction))
            fit = reach(search, instruction->target);
        if (!instruction->is_filler) /* a call at the very end does not return */
            falls_through =
                instruction_continues(instruction) && instruction->control != CONTROL_CALL;
    }
    return fit == CALL_MISSES && falls_through ? reach(search, function.end) : fit;
}

static enum call_fit search_from(struct calls *calls, uint64_t target, struct range callee)
{
    struct search search = {calls, callee};
    enum call_fit fit = reach(&search, target);
    for (size_t i = 0; fit == CALL_MISSES && i < search.count; i++)
        fit = follow_exits(&search, search.reached[i]);
    return fit;
}

enum call_fit calls_fit(struct calls *calls, uint64_t return_address, uint64_t callee)
{
    uint32_t distance = map_get(&calls->distances, return_address);
    if (distance == MAP_ABSENT)
        return CALL_MAY_FIT;
    uint64_t target = return_address + (int32_t)distance;
    struct range function = callee ? function_at(calls, callee) : (struct range){0};
    if (range_holds(function, target))
        return CALL_FITS;
    if (callee && !function.end)
        return CALL_MAY_FIT;
    uint64_t key = hash_number(target) + function.start;
    if (map_get(&calls->fits, key) == MAP_ABSENT)
        map_set(&calls->fits, key, search_from(calls, target, function));
    return map_get(&calls->fits, key);
}

static void note_references(struct calls *calls, const struct code *code, struct range range)
{
    AUTO(reader_deinit) struct reader reader;
    reader_init(&reader, calls->sources->file, range);
    struct pages pages = {0};
    while (reader_next(&reader)) {
        uint64_t taken = code_taken_address(code, &pages, &reader.instruction, reader.effects);
        if (instruction_calls_directly(&reader.instruction))
            map_set(&calls->called, reader.instruction.target, true);
        else if (taken && code_text_at(code, taken))
            map_set(&calls->taken, taken, true);
    }
}

/* Stretches overlap, since one may begin within an instruction or between two that belong together.
 */
static bool is_in_set_near(struct calls *calls, const struct map *set, uint64_t link_address)
{
    enum { OVERLAP = 64 };
    const struct code *code = row_sources_code(calls->sources);
    const struct code_bytes *text = code ? code_text_at(code, link_address) : NULL;
    for (int i = 0; text && i <= 2 * NEAR_STRETCHES && map_get(set, link_address) == MAP_ABSENT;
         i++) {
        int64_t outward = i % 2 ? -(i + 1) / 2 : i / 2;
        uint64_t start = (link_address / STRETCH_SIZE + outward) * STRETCH_SIZE;
        struct range range = {MAX(start, text->start),
                              MIN(start + STRETCH_SIZE + OVERLAP, text->end)};
        if (range.start >= range.end || map_get(&calls->stretches, range.start) != MAP_ABSENT)
            continue;
        map_set(&calls->stretches, range.start, true);
        note_references(calls, code, range);
    }
    return map_get(set, link_address) != MAP_ABSENT;
}

bool calls_is_called(struct calls *calls, uint64_t link_address)
{
    return is_in_set_near(calls, &calls->called, link_address);
}

bool calls_is_taken(struct calls *calls, uint64_t link_address)
{
    return is_in_set_near(calls, &calls->taken, link_address);
}

bool calls_never_returns(struct calls *calls, struct range function)
{
    AUTO(reader_deinit) struct reader reader;
    const struct instruction *instruction = &reader.instruction;
    bool never = reader_init(&reader, calls->sources->file, function);
    while (never && reader_next(&reader))
        never = instruction->control == CONTROL_JUMP
                    ? !instruction->is_indirect && range_holds(function, instruction->target)
                    : instruction->control != CONTROL_RETURN;
    return never;
}

/* The code that begins a thread or a fiber may be part of a function that has a caller, but it is
 * on another stack: one that it has moved to, or that a system call has given it. */
static bool may_start_thread(struct calls *calls, struct range function)
{
    AUTO(reader_deinit) struct reader reader;
    reader_init(&reader, calls->sources->file, function);
    while (reader_next(&reader))
        if (reader.instruction.is_system_call)
            return true;
    return false;
}

/* Whether the function has a return that its branches can lead to from the address. */
static bool can_return_from(struct calls *calls, struct range function, uint64_t link_address)
{
    AUTO(reader_deinit) struct reader reader;
    AUTO(map_deinit) struct map visited = {0};
    VECTOR(uint64_t) starts = {0};
    const struct instruction *instruction = &reader.instruction;
    reader_init(&reader, calls->sources->file, function);
    vector_push(&starts, link_address);
    while (starts.count && instruction->control != CONTROL_RETURN) {
        reader.next = starts.items[--starts.count];
        while (map_get(&visited, reader.next) == MAP_ABSENT) {
            map_set(&visited, reader.next, true);
            if (!reader_next(&reader))
                break;
            if (instruction_jumps_directly(instruction) &&
                range_holds(function, instruction->target))
                vector_push(&starts, instruction->target);
            if (!instruction_continues(instruction) || instruction->control == CONTROL_RETURN)
                break;
        }
    }
    vector_deinit(&starts);
    return instruction->control == CONTROL_RETURN;
}

static bool is_on_entry_stack(const struct arch *arch, const struct function *function,
                              uint64_t link_address, const struct row *row)
{
    return (row->cfa.kind == RULE_SUM && row->cfa.base == arch->sp) ||
           function_find_depth(function, link_address, &(int32_t){0});
}

enum walk_end calls_judge_root(struct calls *calls, uint64_t link_address, struct row *row)
{
    if (may_start_thread(calls, function_at(calls, link_address)))
        return WALK_ROOT; /* spares the C library an analysis */
    struct inference *inference = row_sources_inference(calls->sources);
    const struct function *function =
        inference ? inference_function(inference, link_address) : NULL;
    if (!function)
        return WALK_ROOT;
    struct range range = {function->start, function->end};
    if (may_start_thread(calls, range) ||
        may_start_thread(calls, function_at(calls, function->entry)))
        return WALK_ROOT;
    bool has_row = function_find_row(function, link_address, row) && !row_lacks_return_address(row);
    bool returns = can_return_from(calls, range, link_address);
    if (has_row && returns)
        return WALK_ONWARD;
    if (has_row && is_on_entry_stack(calls->sources->file->arch, function, link_address, row))
        return calls_is_called(calls, function->entry) ? WALK_ONWARD : WALK_ROOT;
    return returns && calls_is_called(calls, function->entry) ? WALK_BAD_RULE : WALK_ROOT;
}
