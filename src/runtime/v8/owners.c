#include "runtime/v8/owners.h"

#include "base/hash.h"

enum { MOST_KNOWN = 1 << 16, MOST_WITNESSES = 256, ENOUGH_ALIKE = 3, MOST_CONSTANTS = 256 };
enum { MOST_DEBT = 1 << 15, PAID_BY_A_STACK = 4, LARGEST_SEARCH = 1 << 17 };

void v8_owners_begin_stack(struct v8_owners *owners)
{
    owners->debt -= MIN(owners->debt, PAID_BY_A_STACK);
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

/* One frame whose closure has its bytecode proves it of all frames with the same address. Where the
 * closures are gone, so do several frames that look like the interpreter's. */
static bool has_witness(const struct v8_heap *heap, const struct v8_frame *frame)
{
    const struct native_stack *stack = frame->stack;
    size_t alike = 0;
    for (size_t at = frame->at; at < stack->count && at < frame->at + MOST_WITNESSES; at++) {
        if (stack->frames[at].pc != frame->native->pc)
            continue;
        struct v8_frame other = v8_frame_at(heap->layout, stack, at);
        uint64_t bytecode =
            v8_as(heap, v8_slot(&other, V8_SLOT_BYTECODE), heap->layout->types.bytecode);
        alike += bytecode && (uint32_t)other.offset < v8_length(heap, bytecode) &&
                 !v8_as_function(heap, other.closure);
        if (alike == ENOUGH_ALIKE || (bytecode && if_closure_of(heap, other.closure, bytecode)))
            return true;
    }
    return false;
}

bool v8_owners_runs_bytecode(struct v8_owners *owners, const struct v8_heap *heap,
                             const struct v8_frame *frame)
{
    const struct native_frame *native = frame->native;
    if (map_get(&owners->interpreter, native->pc) != MAP_ABSENT)
        return true;
    if (!has_witness(heap, frame))
        return !frame->at && v8_leaf_register(frame, heap->layout->bytecode_register) ==
                                 v8_slot(frame, V8_SLOT_BYTECODE);
    /* A leaf may merely have been left by its caller's frame pointer. */
    if (native->is_return && owners->interpreter.count < MOST_KNOWN)
        map_set(&owners->interpreter, native->pc, 0);
    return true;
}

/* Sparkplug's code that has no frame yet. Its closure is in a register; or its callee has saved it,
 * in a frame of its own or in the one that it is building, under the return address. */
static uint64_t suggest_at_entry(const struct v8_heap *heap, const struct v8_frame *frame,
                                 uint64_t bytecode)
{
    uint64_t shared = 0, built = 0;
    for (int i = 0; frame->at <= 1 && !shared && i < ARCH_WALKED_REGISTERS; i++)
        shared = if_closure_of(heap, v8_leaf_register(frame, i), bytecode);
    if (shared || !frame->at)
        return shared;
    memory_read(frame->stack->memory, frame->native->sp - ARCH_WORD_SIZE + V8_SLOT_CLOSURE, &built,
                sizeof built);
    return if_closure_of(heap, v8_read_slot(frame->stack, frame->at - 1, V8_SLOT_CLOSURE), bytecode)
               ?: if_closure_of(heap, built, bytecode);
}

/* If the call is still under way, the collector has kept its frame up to date. */
static uint64_t suggest_owner(const struct v8_heap *heap, const struct v8_frame *frame,
                              uint64_t bytecode)
{
    if (!frame->closure)
        return suggest_at_entry(heap, frame, bytecode);
    uint64_t feedback = v8_slot(frame, -heap->layout->version.feedback_vector);
    uint64_t shared = if_closure_of(heap, frame->closure, bytecode)
                          ?: if_owner(heap, v8_shared_of_feedback(heap, feedback), bytecode);
    return shared
               ?: if_closure_of(heap, peek_u64(heap->peek, frame->native->fp + V8_SLOT_CLOSURE),
                                bytecode);
}

/* A dead function may still point to where another's bytecode now is. */
static uint64_t stamp_owner(const struct v8_heap *heap, uint64_t shared, uint64_t bytecode)
{
    uint64_t positions = v8_field(heap, bytecode, heap->layout->version.bytecode_positions);
    return hash_mix(hash_mix(v8_function_stamp(heap, shared), positions),
                    v8_length(heap, bytecode));
}

static uint64_t recall_owner(const struct v8_owners *owners, const struct v8_heap *heap,
                             uint64_t bytecode)
{
    const struct v8_owner *known = id_map_find(&owners->known, bytecode);
    uint64_t shared = known ? v8_as(heap, known->shared, heap->layout->types.shared) : 0;
    return if_owner(heap, shared, bytecode) && stamp_owner(heap, shared, bytecode) == known->stamp
               ? shared
               : 0;
}

static void list_functions(struct v8_owners *owners, const struct v8_heap *heap, uint64_t script)
{
    if (!script || owners->debt > MOST_DEBT || map_get(&owners->searched, script) != MAP_ABSENT)
        return;
    map_set(&owners->searched, script, 0);
    uint64_t functions = v8_script_functions(heap, script);
    uint32_t count = v8_length(heap, functions);
    for (uint32_t i = 0; i < count && i < LARGEST_SEARCH; i++, owners->debt++) {
        peek_resume(heap->peek);
        uint64_t shared =
            v8_as(heap, v8_strong(v8_element(heap, functions, i)), heap->layout->types.shared);
        uint64_t bytecode = v8_function_bytecode(heap, shared);
        if (bytecode)
            (void)id_map_intern(&owners->listed, bytecode, shared);
    }
}

/* That of a function which the bytecode creates; or 0. */
static uint64_t script_of_inner(const struct v8_heap *heap, uint64_t bytecode)
{
    uint64_t constants = v8_field(heap, bytecode, heap->layout->version.bytecode_constants);
    uint64_t inner = 0;
    for (uint32_t i = 0; v8_is_object(constants) && !inner && i < MOST_CONSTANTS; i++)
        inner = v8_as(heap, v8_element(heap, constants, i), heap->layout->types.shared);
    return v8_function_script(heap, inner);
}

static void end_search(struct v8_owners *owners)
{
    map_deinit(&owners->searched);
    id_map_deinit(&owners->listed);
}

/* This is needed when the recorder has fallen behind, and then serves all samples that waited. It
 * looks in the scripts of inner functions, of callers, and in those met before, the latest first.
 */
static uint64_t search_owner(struct v8_owners *owners, const struct v8_heap *heap,
                             const struct v8_scripts *scripts, const struct v8_frame *frame,
                             uint64_t bytecode)
{
    if (owners->round != heap->peek->round || owners->listed.count > LARGEST_SEARCH)
        end_search(owners);
    owners->round = heap->peek->round;
    if (!id_map_find(&owners->listed, bytecode))
        list_functions(owners, heap, script_of_inner(heap, bytecode));
    for (size_t at = frame->at; at < frame->stack->count && !id_map_find(&owners->listed, bytecode);
         at++) {
        uint64_t closure = v8_frame_at(heap->layout, frame->stack, at).closure;
        list_functions(owners, heap, v8_function_script(heap, v8_shared_of_closure(heap, closure)));
    }
    for (size_t i = scripts->all.count; i-- && !id_map_find(&owners->listed, bytecode);)
        list_functions(owners, heap,
                       v8_as(heap, scripts->all.items[i].object, heap->layout->types.script));
    const uint64_t *shared = id_map_find(&owners->listed, bytecode);
    return shared ? *shared : 0;
}

struct v8_owner v8_owners_find(struct v8_owners *owners, const struct v8_heap *heap,
                               const struct v8_scripts *scripts, const struct v8_frame *frame,
                               uint64_t bytecode)
{
    if (!bytecode)
        return (struct v8_owner){0};
    uint64_t shared = suggest_owner(heap, frame, bytecode) ?: recall_owner(owners, heap, bytecode);
    shared = shared ?: search_owner(owners, heap, scripts, frame, bytecode);
    if (!shared)
        return (struct v8_owner){0};
    if (owners->known.count > MOST_KNOWN)
        id_map_deinit(&owners->known);
    struct v8_owner owner = {shared, stamp_owner(heap, shared, bytecode)};
    *id_map_intern(&owners->known, bytecode, owner) = owner;
    return owner;
}

void v8_owners_deinit(struct v8_owners *owners)
{
    end_search(owners);
    id_map_deinit(&owners->known);
    map_deinit(&owners->interpreter);
}
