#include "runtime/v8/frames.h"

#include "base/hash.h"
#include "runtime/v8/rows.h"

enum { MOST_CACHED = 1 << 16, MOST_TEXTS = 1 << 14 };

struct v8_sighting {
    uint64_t round; /* the peek's, when the heap last confirmed it */
    struct v8_site site;
};

static bool add_site(struct v8_namer *namer, uint64_t key, const struct v8_calls *calls,
                     struct v8_site *site)
{
    *site = (struct v8_site){namer->calls.count, calls->count};
    for (const struct v8_call *call = calls->items; call < calls->items + calls->count; call++) {
        struct runtime_frame named;
        if (!v8_function_describe(&namer->heap, &namer->scripts, call->shared, call->position,
                                  &named))
            return false;
        vector_push(&namer->calls, (struct v8_named_call){
                                       string_pool_keep(&namer->texts, named.function),
                                       string_pool_keep(&namer->texts, named.file), named.line});
    }
    (void)id_map_intern(&namer->sites, key, *site);
    return true;
}

static bool add_lone_site(struct v8_namer *namer, uint64_t key, struct v8_call call,
                          struct v8_site *site)
{
    return add_site(namer, key, &(struct v8_calls){1, {call}}, site);
}

static bool find_site(const struct v8_namer *namer, uint64_t key, struct v8_site *site)
{
    const struct v8_site *known = id_map_find(&namer->sites, key);
    if (known)
        *site = *known;
    return known;
}

static bool name_interpreted(struct v8_namer *namer, const struct v8_frame *frame,
                             uint64_t bytecode, struct v8_site *site)
{
    struct v8_owner owner =
        v8_owners_find(&namer->owners, &namer->heap, &namer->scripts, frame, bytecode);
    if (!owner.shared)
        return false;
    int32_t offset = v8_current_offset(&namer->heap, frame, bytecode);
    uint64_t key = hash_mix(owner.stamp, (uint32_t)offset);
    return find_site(namer, key, site) ||
           add_lone_site(
               namer, key,
               (struct v8_call){owner.shared, v8_bytecode_position(&namer->heap, bytecode, offset)},
               site);
}

static bool name_baseline(struct v8_namer *namer, const struct v8_frame *frame,
                          const struct v8_code *code, struct v8_site *site)
{
    const struct v8_heap *heap = &namer->heap;
    uint64_t bytecode = v8_baseline_bytecode(heap, code);
    uint64_t address = frame->native->pc - frame->native->is_return;
    struct v8_owner owner =
        v8_owners_find(&namer->owners, &namer->heap, &namer->scripts, frame, bytecode);
    uint64_t key = hash_mix(hash_mix(owner.stamp, code->start), address);
    if (!owner.shared || find_site(namer, key, site))
        return owner.shared;
    int32_t offset = v8_baseline_offset(heap, code, &namer->bytecode_sizes, address);
    struct v8_call call = {owner.shared, v8_bytecode_position(heap, bytecode, offset)};
    return add_lone_site(namer, key, call, site);
}

static bool name_optimized(struct v8_namer *namer, const struct v8_code *code,
                           struct code_address address, struct v8_site *site)
{
    uint64_t stamp = v8_optimized_stamp(&namer->heap, code);
    uint64_t key = hash_mix(stamp, address.link_address * 2 + address.is_return);
    struct v8_calls calls;
    return stamp && (find_site(namer, key, site) ||
                     (v8_optimized_calls(&namer->heap, code, address, &calls) &&
                      add_site(namer, key, &calls, site)));
}

/* Only those that are written in C++ are shown. The others come and go as V8 inlines them. */
static void name_builtin(struct v8_namer *namer, const struct v8_frame *frame, struct v8_site *site)
{
    const struct v8_heap *heap = &namer->heap;
    uint64_t shared = v8_shared_of_closure(heap, v8_slot(frame, V8_SLOT_BUILTIN));
    if (!v8_function_is_builtin(heap, shared))
        return;
    uint64_t key = v8_function_stamp(heap, shared);
    if (!find_site(namer, key, site) &&
        !add_lone_site(namer, key, (struct v8_call){shared, V8_NO_POSITION}, site))
        site->count = 0;
}

/* Builtins that move their return address have no row. A walk leaves such a leaf by the frame
 * pointer, and so passes over its caller. The address that returns there is on top of the stack, or
 * under one into Sparkplug's prologue. It counts if it is in the code of the frame's own function.
 */
static bool name_passed_over(struct v8_namer *namer, const struct v8_frame *frame, uint64_t shared,
                             struct v8_site *site)
{
    const struct v8_heap *heap = &namer->heap;
    uint64_t top[2];
    if (frame->native->is_return ||
        !memory_read(frame->stack->memory, frame->native->sp, top, sizeof top))
        return false;
    struct v8_code code;
    for (size_t i = 0; i < COUNT_OF(top); i++) {
        if (!v8_code_find(&namer->finder, heap, top[i] - 1, false, &code))
            return false;
        if (code.tier != V8_BASELINE)
            return code.tier > V8_BASELINE &&
                   v8_outer_function(heap, v8_deoptimization_data(heap, &code)) == shared &&
                   name_optimized(namer, &code, (struct code_address){top[i], true}, site);
    }
    return false;
}

/* The builtin that builds a frame for Sparkplug's code holds it until it returns. */
static bool is_callers_frame(struct v8_namer *namer, const struct v8_frame *frame)
{
    const struct native_frame *caller = frame->native + 1;
    struct v8_code code;
    return frame->offset == V8_NO_OFFSET && !frame->native->is_return &&
           frame->at + 1 < frame->stack->count && caller->code == CODE_GENERATED &&
           v8_code_find(&namer->finder, &namer->heap, caller->pc - 1, false, &code) &&
           code.tier == V8_BASELINE &&
           v8_frame_builder_return(namer->arch, &namer->heap, &code) == caller->pc;
}

/* In one of V8's builtins, of which the interpreter is one. */
static bool name_by_slots(struct v8_namer *namer, const struct v8_frame *frame,
                          struct v8_site *site)
{
    const struct v8_heap *heap = &namer->heap;
    if (v8_slot(frame, V8_SLOT_CONTEXT) == (uint64_t)heap->layout->builtin_exit_frame << 1)
        name_builtin(namer, frame, site);
    if (!frame->closure || is_callers_frame(namer, frame))
        return true;
    uint64_t bytecode = v8_as(heap, v8_slot(frame, V8_SLOT_BYTECODE), heap->layout->types.bytecode);
    if (bytecode && v8_owners_runs_bytecode(&namer->owners, heap, frame))
        return name_interpreted(namer, frame, bytecode, site);
    bool is_being_built = !frame->native->is_return && !v8_slot(frame, V8_SLOT_BYTECODE);
    uint64_t shared = v8_shared_of_closure(heap, frame->closure);
    if (!shared)
        return frame->offset == V8_NO_OFFSET;
    return !v8_function_bytecode(heap, shared) || name_passed_over(namer, frame, shared, site) ||
           is_being_built;
}

/* Generated code without a code object is WebAssembly, or a copy of the builtins; or it has been
 * collected since the sample. */
static bool name_without_code(struct v8_namer *namer, const struct v8_frame *frame,
                              struct v8_site *site)
{
    const struct v8_heap *heap = &namer->heap;
    if (frame->closure && frame->offset == V8_NO_OFFSET)
        return v8_function_is_builtin(heap, v8_shared_of_closure(heap, frame->closure));
    return name_by_slots(namer, frame, site);
}

static bool name_generated(struct v8_namer *namer, const struct v8_frame *frame,
                           struct v8_site *site)
{
    struct code_address address = {frame->native->pc, frame->native->is_return};
    struct v8_code code;
    if (!v8_code_find(&namer->finder, &namer->heap, code_address_inside(address), false, &code)) {
        if (name_without_code(namer, frame, site))
            return true;
        if (!v8_code_find(&namer->finder, &namer->heap, code_address_inside(address), true, &code))
            return false;
    }
    switch (code.tier) {
    case V8_BUILTIN:
        return name_by_slots(namer, frame, site);
    case V8_OTHER:
        return true;
    case V8_BASELINE:
        return name_baseline(namer, frame, &code, site);
    default:
        return name_optimized(namer, &code, address, site);
    }
}

static void forget_sites(struct v8_namer *namer)
{
    id_map_deinit(&namer->sites);
    id_map_deinit(&namer->sightings);
    vector_deinit(&namer->calls);
    string_pool_deinit(&namer->texts);
    namer->texts = (struct string_pool){0};
}

static uint64_t sighting_key(const struct v8_layout *layout, const struct v8_frame *frame)
{
    uint64_t key =
        hash_mix(hash_number(frame->native->pc * 2 + frame->native->is_return), frame->closure);
    if (frame->offset == V8_NO_OFFSET)
        return key;
    key = hash_mix(hash_mix(key, v8_slot(frame, V8_SLOT_BYTECODE)), (uint32_t)frame->offset);
    return frame->at > 1 ? key
                         : hash_mix(key, v8_leaf_register(frame, layout->bytecode_offset_register));
}

bool v8_name_frame(struct v8_namer *namer, const struct native_stack *stack, size_t at,
                   struct v8_site *site)
{
    const struct native_frame *native = &stack->frames[at];
    *site = (struct v8_site){0};
    if (!at)
        v8_owners_begin_stack(&namer->owners);
    /* V8's builtins are the part of its binary that no unwind table covers. */
    if (native->code == CODE_OTHER || (native->code == CODE_OF_RUNTIME && native->has_table_row))
        return true;
    if (MAX(namer->calls.count, namer->sightings.count) > MOST_CACHED ||
        namer->texts.strings.count > MOST_TEXTS)
        forget_sites(namer);
    struct v8_frame frame = v8_frame_at(namer->heap.layout, stack, at);
    uint64_t key = sighting_key(namer->heap.layout, &frame), round = namer->heap.peek->round;
    struct v8_sighting *earlier = frame.closure ? id_map_find(&namer->sightings, key) : NULL;
    if (!earlier || earlier->round != round) {
        bool is_named = native->code == CODE_GENERATED ? name_generated(namer, &frame, site)
                                                       : name_by_slots(namer, &frame, site);
        struct v8_sighting sighting = {round, *site};
        if (is_named && frame.closure && (native->code == CODE_GENERATED || native->is_return))
            *id_map_intern(&namer->sightings, key, sighting) = sighting;
        if (is_named || !earlier)
            return is_named;
    }
    /* Where the heap no longer tells, as after the process has ended, the same closure at the same
     * place in the same code is taken for the same call. */
    *site = earlier->site;
    return true;
}

void v8_namer_deinit(struct v8_namer *namer)
{
    forget_sites(namer);
    v8_owners_deinit(&namer->owners);
    v8_scripts_deinit(&namer->scripts);
    v8_code_finder_deinit(&namer->finder);
    buffer_deinit(&namer->bytecode_sizes);
}
