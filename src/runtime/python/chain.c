#include "runtime/python/chain.h"

enum { OWNED_BY_GENERATOR = 1, OWNED_BY_LOOP = 3 };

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

/* A generator that passes an exception on to another is linked without a loop. In 3.10 it is then
 * executing, yet has a depth; as otherwise only a frame that is being traced, which has a line. */
static bool is_passing_on(struct glimpse *glimpse, uint64_t frame)
{
    enum { EXECUTING = 0 };
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    return peek_u64(peek, frame + at->frame.gen) &&
           peek_i32(peek, frame + at->frame.stackdepth) >= 0 &&
           peek_u8(peek, frame + at->frame.state) == EXECUTING &&
           !peek_i32(peek, frame + at->frame.lineno);
}

/* The last `CFrame` is part of the thread state, and its link is never set. If one list is the
 * longer, placing.c sees to it. */
static enum python_step pair_frame_and_cframe(struct glimpse *glimpse, struct python_chain *chain)
{
    uint64_t frame = chain->next_frame, cframe = chain->next_cframe;
    uint64_t outer = glimpse_is_on_stack(glimpse, cframe) ? outer_cframe(glimpse, cframe) : 0;
    if (!frame && !outer)
        return PYTHON_END;
    *chain = (struct python_chain){
        .frame = frame, .anchor = outer ? cframe : ANCHOR_UNKNOWN, .next_cframe = outer ?: cframe};
    if (!frame)
        return PYTHON_GROUP;
    for (chain->frame_count = 1; is_passing_on(glimpse, frame); chain->frame_count++)
        frame = outer_frame(glimpse, frame);
    chain->next_frame = outer_frame(glimpse, frame);
    return outer || !chain->next_frame ? PYTHON_GROUP : PYTHON_UNSOUND;
}

/* Counts the group's frames, up to that one or an entry frame. Returns the last that it counted, or
 * 0; and leaves the one after it as the next. A cycle fails the peek, by Brent's method. */
static uint64_t count_frames(struct glimpse *glimpse, struct python_chain *chain, uint64_t end)
{
    struct peek *peek = glimpse->peek;
    uint64_t frame = chain->frame, last = 0, milestone = 0;
    while (frame != end && owner_of(glimpse, frame) < OWNED_BY_LOOP && !peek->has_failed) {
        chain->frame_count++;
        milestone = powerof2(chain->frame_count) ? frame : milestone;
        last = frame;
        frame = outer_frame(glimpse, frame);
        peek->has_failed |= frame == milestone;
    }
    chain->next_frame = frame;
    return last;
}

/* A group goes on to the top of the next one. The flag of 3.11 does not end it: a generator that
 * passes an exception on still has the flag from its last run. */
static enum python_step take_cframe(struct glimpse *glimpse, struct python_chain *chain)
{
    uint64_t cframe = chain->next_cframe, outer = outer_cframe(glimpse, cframe);
    uint64_t frame = chain->next_frame ?: top_frame(glimpse, cframe);
    if (!frame) /* the last one, or that with which a greenlet starts */
        return outer && top_frame(glimpse, outer) ? PYTHON_UNSOUND : PYTHON_END;
    *chain = (struct python_chain){.frame = frame, .anchor = cframe, .next_cframe = outer};
    uint64_t end = top_frame(glimpse, outer), last = count_frames(glimpse, chain, end);
    uint32_t is_entry = python_offsets(glimpse)->frame.is_entry;
    if (is_entry)
        return chain->next_frame == end && peek_u8(glimpse->peek, last + is_entry) == 1
                   ? PYTHON_GROUP
                   : PYTHON_UNSOUND;
    chain->next_frame = outer_frame(glimpse, chain->next_frame); /* 3.12 has entry frames too */
    return chain->next_frame == end ? PYTHON_GROUP : PYTHON_UNSOUND;
}

static enum python_step take_entry_frame(struct glimpse *glimpse, struct python_chain *chain)
{
    if (!chain->next_frame)
        return PYTHON_END;
    *chain = (struct python_chain){.frame = chain->next_frame};
    count_frames(glimpse, chain, 0);
    chain->anchor = chain->next_frame;
    chain->next_frame = outer_frame(glimpse, chain->anchor);
    return owner_of(glimpse, chain->anchor) == OWNED_BY_LOOP ? PYTHON_GROUP : PYTHON_UNSOUND;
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

struct python_chain python_chain_from(struct glimpse *glimpse, uint64_t frame, uint64_t cframe)
{
    struct python_chain chain = {.next_frame = frame, .next_cframe = cframe};
    python_chain_advance(glimpse, &chain);
    return chain;
}

bool python_is_detached(struct glimpse *glimpse, uint64_t frame)
{
    return owner_of(glimpse, frame) == OWNED_BY_GENERATOR && !outer_frame(glimpse, frame);
}
