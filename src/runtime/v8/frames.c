#include "runtime/v8/frames.h"

#include "base/hash.h"
#include "unwind/memory.h"

/* In bytes from the frame pointer. In place of a context, V8's other frames have their type. */
enum {
    SLOT_BUILTIN = 24, /* the function, in a frame that calls one written in C++ */
    SLOT_CONTEXT = -8,
    SLOT_CLOSURE = -16,
    SLOT_ARGUMENT_COUNT = -24,
    SLOT_BYTECODE = -32,
    SLOT_BYTECODE_OFFSET = -40,
};

enum { MOST_ARGUMENTS = 1 << 20, MOST_CACHED = 1 << 16, MOST_TEXTS = 1 << 14 };

struct v8_sighting {
    uint64_t round; /* the peek's, when the heap last confirmed it */
    struct v8_site site;
};

struct v8_bytecode_owner {
    uint64_t shared, stamp;
};

/* A native frame, with what the sample itself has of it. */
struct frame {
    const struct native_stack *stack;
    size_t at;
    const struct native_frame *native;
    uint64_t closure; /* 0 unless it looks like a JavaScript function's */
    int32_t offset;   /* in the bytecode, if it also looks like the interpreter's */
};

/* 0 unless the frame has a frame pointer of its own, and has pushed that slot. */
static uint64_t read_slot(const struct native_stack *stack, size_t at, int offset)
{
    const struct native_frame *frame = &stack->frames[at];
    uint64_t word = 0;
    if (frame->fp >= frame->sp && frame->fp < frame->end && frame->fp + offset >= frame->sp)
        memory_read(stack->memory, frame->fp + offset, &word, sizeof word);
    return word;
}

static uint64_t slot(const struct frame *frame, int offset)
{
    return read_slot(frame->stack, frame->at, offset);
}

static uint64_t leaf_register(const struct frame *frame, int32_t number)
{
    const struct registers *registers = frame->stack->registers;
    bool is_known = number >= 0 && number < ARCH_WALKED_REGISTERS && registers->known >> number & 1;
    return is_known ? registers->value[number] : 0;
}

/* The interpreter counts from the tagged address of the bytecode. */
static int32_t as_offset(const struct v8_layout *layout, int64_t distance)
{
    int64_t offset = distance - (layout->bytecode_start - 1);
    return offset >= V8_AT_ENTRY && offset < INT32_MAX ? (int32_t)offset : V8_NO_OFFSET;
}

static struct frame look_at(const struct v8_layout *layout, const struct native_stack *stack,
                            size_t at)
{
    struct frame frame = {stack, at, &stack->frames[at], .offset = V8_NO_OFFSET};
    if (!v8_is_object(slot(&frame, SLOT_CONTEXT)) || !v8_is_object(slot(&frame, SLOT_CLOSURE)) ||
        slot(&frame, SLOT_ARGUMENT_COUNT) - 1 >= MOST_ARGUMENTS)
        return frame;
    frame.closure = slot(&frame, SLOT_CLOSURE);
    uint64_t offset = slot(&frame, SLOT_BYTECODE_OFFSET);
    if (v8_is_object(slot(&frame, SLOT_BYTECODE)) && v8_is_integer(offset))
        frame.offset = as_offset(layout, v8_integer(offset));
    return frame;
}

/* The handler of a bytecode has the offset in a register, and saves it only before a call. */
static int32_t current_offset(const struct v8_heap *heap, const struct frame *frame,
                              uint64_t bytecode)
{
    const struct v8_layout *layout = heap->layout;
    if (frame->at > 1 || frame->offset == V8_NO_OFFSET ||
        leaf_register(frame, layout->bytecode_register) != slot(frame, SLOT_BYTECODE))
        return frame->offset;
    int32_t offset =
        as_offset(layout, (int32_t)leaf_register(frame, layout->bytecode_offset_register));
    return offset >= 0 && (uint32_t)offset < v8_length(heap, bytecode) ? offset : frame->offset;
}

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

/* The function, if it has that bytecode; or 0. */
static uint64_t if_owner(const struct v8_heap *heap, uint64_t shared, uint64_t bytecode)
{
    return shared && v8_function_bytecode(heap, shared) == bytecode ? shared : 0;
}

static uint64_t if_closure_of(const struct v8_heap *heap, uint64_t word, uint64_t bytecode)
{
    return if_owner(heap, v8_shared_of_closure(heap, word), bytecode);
}

/* Sparkplug's code that has no frame yet. Its closure is in a register; or its callee has saved it,
 * in a frame of its own or in the one that it is building, under the return address. */
static uint64_t suggest_at_entry(const struct v8_heap *heap, const struct frame *frame,
                                 uint64_t bytecode)
{
    uint64_t shared = 0, built = 0;
    for (int i = 0; frame->at <= 1 && !shared && i < ARCH_WALKED_REGISTERS; i++)
        shared = if_closure_of(heap, leaf_register(frame, i), bytecode);
    if (shared || !frame->at)
        return shared;
    memory_read(frame->stack->memory, frame->native->sp - ARCH_WORD_SIZE + SLOT_CLOSURE, &built,
                sizeof built);
    return if_closure_of(heap, read_slot(frame->stack, frame->at - 1, SLOT_CLOSURE), bytecode)
               ?: if_closure_of(heap, built, bytecode);
}

/* If the call is still under way, the collector has kept its frame up to date. */
static uint64_t suggest_owner(const struct v8_heap *heap, const struct frame *frame,
                              uint64_t bytecode)
{
    if (!frame->closure)
        return suggest_at_entry(heap, frame, bytecode);
    uint64_t feedback = slot(frame, -heap->layout->version.feedback_vector);
    uint64_t shared = if_closure_of(heap, frame->closure, bytecode)
                          ?: if_owner(heap, v8_shared_of_feedback(heap, feedback), bytecode);
    return shared
               ?: if_closure_of(heap, peek_u64(heap->peek, frame->native->fp + SLOT_CLOSURE),
                                bytecode);
}

/* A dead function may still point to where another's bytecode now is. */
static uint64_t stamp_owner(const struct v8_heap *heap, uint64_t shared, uint64_t bytecode)
{
    uint64_t positions = v8_field(heap, bytecode, heap->layout->version.bytecode_positions);
    return hash_mix(hash_mix(v8_function_stamp(heap, shared), positions),
                    v8_length(heap, bytecode));
}

/* Its `shared` is 0 if there is none. */
static struct v8_bytecode_owner find_owner(struct v8_namer *namer, const struct frame *frame,
                                           uint64_t bytecode)
{
    const struct v8_heap *heap = &namer->heap;
    struct v8_bytecode_owner owner = {bytecode ? suggest_owner(heap, frame, bytecode) : 0};
    if (owner.shared) {
        owner.stamp = stamp_owner(heap, owner.shared, bytecode);
        return *id_map_intern(&namer->owners, bytecode, owner) = owner;
    }
    const struct v8_bytecode_owner *known = id_map_find(&namer->owners, bytecode);
    bool is_still_so =
        known && if_owner(heap, v8_as(heap, known->shared, heap->layout->types.shared), bytecode) &&
        stamp_owner(heap, known->shared, bytecode) == known->stamp;
    return is_still_so ? *known : owner;
}

static bool name_interpreted(struct v8_namer *namer, const struct frame *frame, uint64_t bytecode,
                             struct v8_site *site)
{
    struct v8_bytecode_owner owner = find_owner(namer, frame, bytecode);
    if (!owner.shared)
        return false;
    int32_t offset = current_offset(&namer->heap, frame, bytecode);
    uint64_t key = hash_mix(owner.stamp, (uint32_t)offset);
    return find_site(namer, key, site) ||
           add_lone_site(
               namer, key,
               (struct v8_call){owner.shared, v8_bytecode_position(&namer->heap, bytecode, offset)},
               site);
}

static bool name_baseline(struct v8_namer *namer, const struct frame *frame,
                          const struct v8_code *code, struct v8_site *site)
{
    const struct v8_heap *heap = &namer->heap;
    uint64_t bytecode = v8_baseline_bytecode(heap, code);
    uint64_t address = frame->native->pc - frame->native->is_return;
    struct v8_bytecode_owner owner = find_owner(namer, frame, bytecode);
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
static void name_builtin(struct v8_namer *namer, const struct frame *frame, struct v8_site *site)
{
    const struct v8_heap *heap = &namer->heap;
    uint64_t shared = v8_shared_of_closure(heap, slot(frame, SLOT_BUILTIN));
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
static bool name_passed_over(struct v8_namer *namer, const struct frame *frame, uint64_t shared,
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

/* In one of V8's builtins, of which the interpreter is one. */
static bool name_by_slots(struct v8_namer *namer, const struct frame *frame, struct v8_site *site)
{
    const struct v8_heap *heap = &namer->heap;
    if (slot(frame, SLOT_CONTEXT) == (uint64_t)heap->layout->builtin_exit_frame << 1)
        name_builtin(namer, frame, site);
    if (!frame->closure)
        return true;
    uint64_t bytecode = v8_as(heap, slot(frame, SLOT_BYTECODE), heap->layout->types.bytecode);
    if (bytecode && name_interpreted(namer, frame, bytecode, site))
        return true;
    bool is_being_built = !frame->native->is_return && !slot(frame, SLOT_BYTECODE);
    uint64_t shared = v8_shared_of_closure(heap, frame->closure);
    if (frame->offset != V8_NO_OFFSET && (bytecode || !shared))
        return false;
    return !shared || !v8_function_bytecode(heap, shared) ||
           name_passed_over(namer, frame, shared, site) || is_being_built;
}

/* Generated code without a code object is WebAssembly, or a copy of the builtins; or it has been
 * collected since the sample. */
static bool name_without_code(struct v8_namer *namer, const struct frame *frame,
                              struct v8_site *site)
{
    const struct v8_heap *heap = &namer->heap;
    if (frame->closure && frame->offset == V8_NO_OFFSET)
        return v8_function_is_builtin(heap, v8_shared_of_closure(heap, frame->closure));
    return name_by_slots(namer, frame, site);
}

static bool name_generated(struct v8_namer *namer, const struct frame *frame, struct v8_site *site)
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
    id_map_deinit(&namer->owners);
    vector_deinit(&namer->calls);
    string_pool_deinit(&namer->texts);
    namer->texts = (struct string_pool){0};
}

static uint64_t sighting_key(const struct v8_layout *layout, const struct frame *frame)
{
    uint64_t key =
        hash_mix(hash_number(frame->native->pc * 2 + frame->native->is_return), frame->closure);
    if (frame->offset == V8_NO_OFFSET)
        return key;
    key = hash_mix(hash_mix(key, slot(frame, SLOT_BYTECODE)), (uint32_t)frame->offset);
    return frame->at > 1 ? key
                         : hash_mix(key, leaf_register(frame, layout->bytecode_offset_register));
}

bool v8_name_frame(struct v8_namer *namer, const struct native_stack *stack, size_t at,
                   struct v8_site *site)
{
    const struct native_frame *native = &stack->frames[at];
    *site = (struct v8_site){0};
    /* V8's builtins are the part of its binary that no unwind table covers. */
    if (native->code == CODE_OTHER || (native->code == CODE_OF_RUNTIME && native->has_table_row))
        return true;
    if (MAX(namer->calls.count, namer->sightings.count) > MOST_CACHED ||
        namer->owners.count > MOST_CACHED || namer->texts.strings.count > MOST_TEXTS)
        forget_sites(namer);
    struct frame frame = look_at(namer->heap.layout, stack, at);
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
    v8_scripts_deinit(&namer->scripts);
    v8_code_finder_deinit(&namer->finder);
    buffer_deinit(&namer->bytecode_sizes);
}
