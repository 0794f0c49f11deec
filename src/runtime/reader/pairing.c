#include "runtime/reader/pairing.h"

enum { PAST_THE_BREAK = 2 }; /* an anchor that no frame holds */

static bool has_start(const struct loop *loop, uint64_t start)
{
    for (size_t i = 0; i < loop->count; i++)
        if (loop->starts[i] == start)
            return true;
    return false;
}

static void add_start(struct loop *loop, uint64_t start)
{
    if (loop->count < LOOP_MOST_PARTS && !has_start(loop, start))
        loop->starts[loop->count++] = start;
}

static void add_if_part(void *loop, struct runtime_callee callee)
{
    if (callee.is_part)
        add_start(loop, callee.link_address);
}

void loop_add_function(struct loop *loop, const struct runtime_file *file, uint64_t link_address)
{
    if (!file->visit_callees || !link_address)
        return;
    add_start(loop, link_address);
    file->visit_callees(file, link_address, add_if_part, loop);
}

uint64_t pairing_function_at(const struct native_stack *stack, size_t at)
{
    bool is_own = at < stack->count && stack->frames[at].code == CODE_OF_RUNTIME;
    return is_own ? stack->function_start(stack, at) : 0;
}

bool loop_is_run_by(const struct loop *loop, const struct native_stack *stack, size_t at)
{
    return has_start(loop, pairing_function_at(stack, at));
}

struct loop_search {
    const struct runtime_file *file;
    uint64_t caller;
    struct nameless_loop largest;
};

static void keep_if_largest(void *context, struct runtime_callee callee)
{
    struct loop_search *search = context;
    if (callee.size > search->largest.size)
        search->largest = (struct nameless_loop){callee.link_address, callee.size, search->caller};
}

/* The function between may have been inlined. */
static void search_callee(void *context, struct runtime_callee callee)
{
    struct loop_search *search = context;
    uint64_t caller = search->caller;
    keep_if_largest(search, callee);
    search->caller = callee.link_address;
    search->file->visit_callees(search->file, callee.link_address, keep_if_largest, search);
    search->caller = caller;
}

struct nameless_loop loop_find_nameless(const struct runtime_file *file, const char *exported)
{
    struct runtime_symbol symbol;
    if (!file->visit_callees || !file->find_symbol(file, exported, &symbol))
        return (struct nameless_loop){0};
    struct loop_search search = {file, symbol.link_address};
    file->visit_callees(file, symbol.link_address, search_callee, &search);
    return search.largest;
}

bool pairing_add_root(struct glimpse *glimpse)
{
    return glimpse_add(glimpse,
                       &(struct interpreted_call){.anchor = ANCHOR_UNKNOWN, .mark = PAIRING_ROOT});
}

static bool can_hold_calls(const struct native_frame *frame)
{
    return frame->sp < frame->end;
}

/* The first from that frame on; or the end. */
static size_t next_loop(const struct pairing *pairing, size_t at)
{
    while (at < pairing->end && !(can_hold_calls(&pairing->stack->frames[at]) &&
                                  pairing->is_loop(pairing->layout, pairing->stack, at)))
        at++;
    return at;
}

static size_t count_loops(const struct pairing *pairing)
{
    size_t count = 0;
    for (size_t at = pairing->first; (at = next_loop(pairing, at)) < pairing->end; at++)
        count++;
    return count;
}

static bool starts_group(const struct glimpsed_call *call)
{
    return call->anchor && call->mark == PAIRING_GROUP;
}

/* Returns how many calls it has. */
static size_t hide_first_group(struct glimpsed_call *calls)
{
    size_t count = 0;
    do
        calls[count].is_hidden = true;
    while (!starts_group(&calls[count++]));
    return count;
}

static bool is_own_frame(const struct pairing *pairing, size_t at)
{
    const struct native_frame *frame = &pairing->stack->frames[at];
    return at < pairing->end && frame->code == CODE_OF_RUNTIME && can_hold_calls(frame);
}

/* A group that has outlived its loop goes in the runtime's next frame. The root's calls are of
 * native functions, and must come before their own frames: unless the reader knows better, they go
 * where the runtime was entered. */
static uint64_t anchor_without_loop(const struct pairing *pairing, size_t at,
                                    const struct glimpsed_call *call)
{
    while (at < pairing->end && !is_own_frame(pairing, at))
        at++;
    if (at == pairing->end)
        return PAST_THE_BREAK;
    if (call->anchor >= pairing->stack->frames[at].sp)
        return call->anchor;
    while (call->mark == PAIRING_ROOT && is_own_frame(pairing, at + 1))
        at++;
    return pairing->stack->frames[at].sp;
}

static void pair_in_order(const struct pairing *pairing, bool has_root, size_t skipped_loops,
                          struct glimpsed_call *calls, size_t count)
{
    size_t at = pairing->first;
    for (; skipped_loops; skipped_loops--)
        at = next_loop(pairing, at) + 1;
    for (struct glimpsed_call *call = calls; call < calls + count; call++) {
        if (!call->anchor)
            continue;
        size_t loop = starts_group(call) ? next_loop(pairing, at) : pairing->end;
        if (loop < pairing->end) {
            call->anchor = pairing->stack->frames[loop].sp;
            at = loop + 1;
        } else {
            call->anchor = has_root ? anchor_without_loop(pairing, at, call) : PAST_THE_BREAK;
        }
    }
}

/* Such code runs only in a loop that has begun, and does not keep its place up to date. */
static bool is_in_generated_code(const struct pairing *pairing)
{
    return pairing->first < pairing->end &&
           pairing->stack->frames[pairing->first].code == CODE_GENERATED;
}

bool pairing_place(const struct pairing *pairing, struct glimpsed_call *calls, size_t count)
{
    size_t loops = count_loops(pairing), groups = 0, hidden = 0;
    if (!count)
        return !loops;
    if (is_in_generated_code(pairing))
        calls->line = 0;
    struct glimpsed_call *last = &calls[count - 1];
    bool has_root = last->anchor && last->mark == PAIRING_ROOT &&
                    (pairing->stack->is_whole || pairing->end < pairing->stack->count);
    last->anchor = last->anchor ?: ANCHOR_UNKNOWN; /* a list that was cut ends a group too */
    for (size_t i = 0; i < count; i++)
        groups += starts_group(&calls[i]);
    size_t spare = has_root && loops > groups ? loops - groups : 0;
    if (has_root && groups > loops && !pairing->may_outlive_loops) {
        if (groups > loops + 1 || is_in_generated_code(pairing))
            return false;
        hidden = hide_first_group(calls);
    }
    if (spare > pairing->spare_loops)
        return false;
    pair_in_order(pairing, has_root, spare, calls + hidden, count - hidden);
    return true;
}
