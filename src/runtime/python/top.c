#include "runtime/python/top.h"

enum {
    PROLOGUE_SIZE = 384,        /* the loop has linked itself once it has run this much code */
    MOST_BETWEEN_LOOPS = 16384, /* bytes of stack in which the outer loop is sought */
    STATE_SIZE = 512,           /* the last `_PyCFrame` lies within this much of the state */
};

bool python_has_our_id(struct glimpse *glimpse, uint64_t state)
{
    uint32_t offset = python_offsets(glimpse)->thread.native_thread_id;
    return offset && peek_u64(glimpse->peek, state + offset) == (uint64_t)glimpse->tid;
}

/* Whether the frame lies in the free part of the thread's stack of frames. */
static bool is_popped(struct glimpse *glimpse, uint64_t state, uint64_t frame)
{
    uint64_t top = state + python_offsets(glimpse)->thread.datastack_top, limit = top + 8;
    return frame >= peek_u64(glimpse->peek, top) && frame < peek_u64(glimpse->peek, limit);
}

/* For a frame and a `_PyCFrame` that may be anything. */
static bool try_start(struct glimpse *glimpse, uint64_t state, uint64_t frame, uint64_t cframe,
                      struct python_chain *chain)
{
    glimpse->peek->has_failed = false;
    *chain = python_chain_from(glimpse, frame, cframe);
    struct python_chain next = *chain;
    if (chain->step == PYTHON_GROUP)
        python_chain_advance(glimpse, &next);
    glimpse->peek->has_failed = false;
    return chain->step == PYTHON_GROUP && next.step != PYTHON_UNSOUND &&
           glimpse_is_on_stack(glimpse, chain->anchor) && !is_popped(glimpse, state, chain->frame);
}

static bool is_in_prologue(const struct glimpse *glimpse)
{
    uint64_t loop = glimpse->load_bias + python_layout(glimpse)->loop;
    return glimpse->registers->pc - loop < PROLOGUE_SIZE;
}

/* A frame's depth is in a register while it runs, or has called C. */
static bool is_running(struct glimpse *glimpse, uint64_t frame)
{
    return peek_i32(glimpse->peek, frame + python_offsets(glimpse)->frame.stackdepth) == -1;
}

/* A loop links its `_PyCFrame` before it fills it in, so both its fields may be an earlier call's.
 * Then the chain starts at the next one on the stack that has a sound and running group. placing.c
 * finds that group's loop, and confirms that no loop was passed over. */
static struct python_chain start_in_prologue(struct glimpse *glimpse, uint64_t state,
                                             uint64_t linked)
{
    struct python_chain chain;
    if (try_start(glimpse, state, 0, linked, &chain))
        return chain;
    uint64_t end = MIN(linked + MOST_BETWEEN_LOOPS, glimpse->stack_end);
    for (uint64_t cframe = linked + 8; cframe < end; cframe += 8) {
        uint64_t outer = peek_u64(glimpse->peek, cframe + python_offsets(glimpse)->cframe.previous);
        bool is_plausible =
            (outer > cframe && glimpse_is_on_stack(glimpse, outer)) || outer - state < STATE_SIZE;
        if (is_plausible && try_start(glimpse, state, 0, cframe, &chain) &&
            is_running(glimpse, chain.frame)) {
            chain.is_guessed = true;
            return chain;
        }
    }
    return (struct python_chain){PYTHON_END};
}

/* While a generator yields or resumes, it may be on top without a link to its caller. That is about
 * to be stored, and so is in a register. Other live frames there would give shorter groups. */
static struct python_chain start_at_caller(struct glimpse *glimpse, uint64_t state, uint64_t cframe)
{
    const struct registers *registers = glimpse->registers;
    struct python_chain best = {PYTHON_UNSOUND}, chain;
    for (size_t i = 0; i < COUNT_OF(registers->value); i++) {
        uint64_t frame = registers->known >> i & 1 ? registers->value[i] : 0;
        if (frame && frame % 8 == 0 && try_start(glimpse, state, frame, cframe, &chain) &&
            (best.step != PYTHON_GROUP || chain.frame_count > best.frame_count))
            best = chain;
    }
    return best;
}

static struct python_chain start_at_cframe(struct glimpse *glimpse, uint64_t state)
{
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    uint64_t cframe = peek_u64(peek, state + at->thread.cframe);
    if (!glimpse_is_on_stack(glimpse, cframe))
        return (struct python_chain){PYTHON_END};
    if (python_layout(glimpse)->linking == PYTHON_CFRAME_PER_FRAME)
        return python_chain_from(glimpse, peek_u64(peek, state + at->thread.current_frame), cframe);
    if (is_in_prologue(glimpse))
        return start_in_prologue(glimpse, state, cframe);
    uint64_t frame = peek_u64(peek, cframe + at->cframe.current_frame);
    bool has_entry_frames = !at->frame.is_entry;
    if (frame && has_entry_frames && python_is_detached(glimpse, frame))
        return start_at_caller(glimpse, state, cframe);
    return python_chain_from(glimpse, 0, cframe);
}

/* Here a chain that makes no sense may be that of another thread, which is changing it. */
static struct python_chain start_at_frame(struct glimpse *glimpse, uint64_t state)
{
    uint64_t frame = peek_u64(glimpse->peek, state + python_offsets(glimpse)->thread.current_frame);
    struct python_chain chain = python_chain_from(glimpse, frame, 0);
    glimpse->peek->has_failed = false;
    if (chain.step == PYTHON_UNSOUND && python_has_our_id(glimpse, state))
        return python_is_detached(glimpse, frame) ? start_at_caller(glimpse, state, 0) : chain;
    bool is_ours = chain.step == PYTHON_GROUP && glimpse_is_on_stack(glimpse, chain.anchor);
    return is_ours ? chain : (struct python_chain){PYTHON_END};
}

struct python_chain python_top_of(struct glimpse *glimpse, uint64_t state)
{
    struct python_chain chain = python_layout(glimpse)->linking == PYTHON_ENTRY_FRAMES
                                    ? start_at_frame(glimpse, state)
                                    : start_at_cframe(glimpse, state);
    glimpse->peek->has_failed = false;
    return chain;
}
