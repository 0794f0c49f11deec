#include "runtime/python/chain.h"

enum { OWNED_BY_LOOP = 3 }; /* an entry frame */

/* The loop has linked itself by the time that it has run this much of its code. */
enum { PROLOGUE_SIZE = 384 };

static uint64_t outer_cframe(struct glimpse *glimpse, uint64_t cframe)
{
    return peek_u64(glimpse->peek, cframe + python_offsets(glimpse)->cframe.previous);
}

static uint64_t top_frame(struct glimpse *glimpse, uint64_t cframe)
{
    return peek_u64(glimpse->peek, cframe + python_offsets(glimpse)->cframe.current_frame);
}

static uint64_t outer_frame(struct glimpse *glimpse, uint64_t frame)
{
    return peek_u64(glimpse->peek, frame + python_offsets(glimpse)->frame.previous);
}

static uint8_t owner_of(struct glimpse *glimpse, uint64_t frame)
{
    return peek_u8(glimpse->peek, frame + python_offsets(glimpse)->frame.owner);
}

/* While a generator of 3.10 passes an exception on to another, its frame is the thread's only one.
 * It differs from a frame that is running by having a depth. */
static bool hides_its_callers(struct glimpse *glimpse, uint64_t frame)
{
    const struct python_offsets *at = python_offsets(glimpse);
    return !outer_frame(glimpse, frame) && peek_u64(glimpse->peek, frame + at->frame.gen) &&
           peek_i32(glimpse->peek, frame + at->frame.stackdepth) >= 0;
}

/* The last `CFrame` is part of the thread state. If one list is the longer, placing.c sees to it. */
static enum python_step pair_frame_and_cframe(struct glimpse *glimpse, struct python_chain *chain)
{
    uint64_t frame = chain->next_frame, outer = outer_cframe(glimpse, chain->next_cframe);
    if (!frame && !outer)
        return PYTHON_END;
    if (frame && hides_its_callers(glimpse, frame))
        return PYTHON_UNSOUND;
    chain->frame = frame;
    chain->frame_count = frame != 0;
    chain->anchor = outer ? chain->next_cframe : ANCHOR_UNKNOWN;
    chain->next_frame = frame ? outer_frame(glimpse, frame) : 0;
    chain->next_cframe = outer ?: chain->next_cframe;
    return outer || !chain->next_frame ? PYTHON_GROUP : PYTHON_UNSOUND;
}

/* A group goes on to the top of the next one. The flag of 3.11 does not end it: a generator that
 * passes an exception on is linked without a loop, and has the flag from its last run. */
static enum python_step take_cframe(struct glimpse *glimpse, struct python_chain *chain)
{
    struct peek *peek = glimpse->peek;
    uint64_t cframe = chain->next_cframe, outer = outer_cframe(glimpse, cframe);
    uint64_t frame = top_frame(glimpse, cframe), last = 0;
    if (!frame) /* the last one, or that with which a greenlet starts */
        return outer && top_frame(glimpse, outer) ? PYTHON_UNSOUND : PYTHON_END;
    *chain = (struct python_chain){.frame = frame, .anchor = cframe, .next_cframe = outer};
    for (uint64_t end = top_frame(glimpse, outer); frame != end && !peek->has_failed;) {
        last = frame;
        frame = outer_frame(glimpse, frame);
        chain->frame_count++;
    }
    uint32_t is_entry = python_offsets(glimpse)->frame.is_entry;
    if (is_entry)
        return peek_u8(peek, last + is_entry) == 1 ? PYTHON_GROUP : PYTHON_UNSOUND;
    chain->frame_count--; /* 3.12 has entry frames too */
    return owner_of(glimpse, last) == OWNED_BY_LOOP ? PYTHON_GROUP : PYTHON_UNSOUND;
}

static enum python_step take_entry_frame(struct glimpse *glimpse, struct python_chain *chain)
{
    uint64_t frame = chain->next_frame;
    if (!frame)
        return PYTHON_END;
    *chain = (struct python_chain){.frame = frame};
    for (; owner_of(glimpse, frame) < OWNED_BY_LOOP && !glimpse->peek->has_failed;
         frame = outer_frame(glimpse, frame))
        chain->frame_count++;
    chain->anchor = frame;
    chain->next_frame = outer_frame(glimpse, frame);
    return owner_of(glimpse, frame) == OWNED_BY_LOOP ? PYTHON_GROUP : PYTHON_UNSOUND;
}

/* Anchors rise toward the root, which also rules out a cycle of groups. */
void python_chain_advance(struct glimpse *glimpse, struct python_chain *chain)
{
    static enum python_step (*const steps[])(struct glimpse *, struct python_chain *) = {
        [PYTHON_CFRAME_PER_FRAME] = pair_frame_and_cframe,
        [PYTHON_CFRAME_PER_GROUP] = take_cframe,
        [PYTHON_ENTRY_FRAMES] = take_entry_frame,
    };
    uint64_t inner = chain->anchor;
    enum python_step step = steps[python_layout(glimpse)->linking](glimpse, chain);
    bool is_astray =
        step == PYTHON_GROUP && chain->anchor != ANCHOR_UNKNOWN && chain->anchor <= inner;
    chain->step = is_astray || glimpse->peek->has_failed ? PYTHON_UNSOUND : step;
}

static struct python_chain chain_from(struct glimpse *glimpse, uint64_t frame, uint64_t cframe)
{
    struct python_chain chain = {.next_frame = frame, .next_cframe = cframe};
    python_chain_advance(glimpse, &chain);
    return chain;
}

/* Whether the frame lies in the free part of the thread's stack of frames. */
static bool is_popped(struct glimpse *glimpse, uint64_t thread_state, uint64_t frame)
{
    uint64_t free[2];
    peek_bytes(glimpse->peek, thread_state + python_offsets(glimpse)->thread.datastack_top, free,
               sizeof free);
    return frame >= free[0] && frame < free[1];
}

/* Takes the chain from a `_PyCFrame` that may be none, if that is sound and further inward. */
static void try_cframe(struct glimpse *glimpse, uint64_t thread_state, uint64_t cframe,
                       struct python_chain *best)
{
    if (!glimpse_is_on_stack(glimpse, cframe) ||
        (best->step == PYTHON_GROUP && cframe >= best->anchor))
        return;
    struct python_chain chain = chain_from(glimpse, 0, cframe);
    if (chain.step == PYTHON_GROUP && !is_popped(glimpse, thread_state, chain.frame))
        *best = chain;
    glimpse->peek->has_failed = false;
}

/* A loop links its `_PyCFrame` before it fills it in, so that may still hold what an earlier call
 * left there. The address of the outer one is then in a register. If this finds no group or too
 * few, placing.c notices the loops that are left over. */
static struct python_chain chain_in_prologue(struct glimpse *glimpse, uint64_t thread_state,
                                             uint64_t cframe)
{
    const struct registers *registers = glimpse->registers;
    struct python_chain best = {PYTHON_END};
    try_cframe(glimpse, thread_state, cframe, &best);
    try_cframe(glimpse, thread_state, outer_cframe(glimpse, cframe), &best);
    for (size_t i = 0; i < COUNT_OF(registers->value); i++)
        if (registers->known >> i & 1 && registers->value[i] > cframe)
            try_cframe(glimpse, thread_state, registers->value[i], &best);
    return best;
}

static bool is_in_prologue(const struct glimpse *glimpse)
{
    return glimpse->registers->pc - glimpse->load_bias - python_layout(glimpse)->loop <
           PROLOGUE_SIZE;
}

struct python_chain python_chain_start(struct glimpse *glimpse, uint64_t thread_state)
{
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    uint64_t frame =
        at->thread.current_frame ? peek_u64(peek, thread_state + at->thread.current_frame) : 0;
    uint64_t cframe = at->thread.cframe ? peek_u64(peek, thread_state + at->thread.cframe) : 0;
    if (at->thread.cframe && !glimpse_is_on_stack(glimpse, cframe))
        return (struct python_chain){PYTHON_END};
    if (python_layout(glimpse)->linking == PYTHON_CFRAME_PER_GROUP && is_in_prologue(glimpse))
        return chain_in_prologue(glimpse, thread_state, cframe);
    struct python_chain chain = chain_from(glimpse, frame, cframe);
    if (chain.step == PYTHON_GROUP && !cframe && !glimpse_is_on_stack(glimpse, chain.anchor))
        chain.step = PYTHON_END;
    return chain;
}
