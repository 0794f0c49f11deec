#include "infer/unreached.h"

#include "infer/compare.h"
#include "infer/edge.h"
#include "infer/frame.h"
#include "infer/solver.h"

enum { MAX_FRAMES = 4 };

/* The distinct frames in which the function jumps indirectly. */
struct frames {
    size_t dispatches_seen;
    size_t count;
    struct state states[MAX_FRAMES];
};

static bool absorb(const struct convention *convention, struct state *frame,
                   const struct state *state)
{
    struct state merged;
    if (!value_equal(frame->registers[convention->sp], state->registers[convention->sp]))
        return false;
    state_merge(&merged, frame, state, convention, ANCHOR_CFA);
    if (frame_recoverable(&merged, convention) != frame_recoverable(frame, convention))
        return false;
    state_copy(frame, &merged);
    return true;
}

static void update_frames(struct flow *flow, struct frames *frames)
{
    while (frames->dispatches_seen < flow->dispatches.count) {
        uint32_t node = flow->dispatches.items[frames->dispatches_seen++];
        struct state state;
        flow_state_at(flow, node, &state);
        flow_advance(flow, node, &state);
        size_t i = 0;
        while (i < frames->count && !absorb(flow->convention, &frames->states[i], &state))
            i++;
        if (i == frames->count && i < MAX_FRAMES)
            state_copy(&frames->states[frames->count++], &state);
    }
}

enum fit { FIT_NONE, FIT_PLAUSIBLE, FIT_CONFIRMED };

/* The handlers of an interpreter may only dispatch again, and an error path may only call out. That
 * will do if there is no choice of frame. */
static enum fit try_frame(struct flow *flow, uint32_t seed, const struct state *state,
                          bool is_only_choice)
{
    struct outcome outcome = solver_run(flow, seed, state);
    if (!outcome.refutation && !outcome.is_odd && (outcome.returns || !outcome.pops_too_much)) {
        bool dispatches = flow->dispatches.count > flow->first_dispatch;
        if (outcome.is_confirmed)
            return FIT_CONFIRMED;
        if (is_only_choice && !outcome.is_suspect && (outcome.calls_aligned || dispatches))
            return FIT_PLAUSIBLE;
    }
    flow_undo(flow);
    return FIT_NONE;
}

/* Returns whether the code at the seed confirms a frame that the function built. */
static bool try_frames(struct flow *flow, struct frames *frames, uint32_t seed)
{
    const struct convention *convention = flow->convention;
    unsigned part = flow->graph.nodes.items[seed].part; /* a try may move the list */
    update_frames(flow, frames);
    size_t built = 0;
    for (size_t i = 0; i < frames->count; i++)
        built += !frame_is_empty(&frames->states[i], convention);
    bool is_own = part == 0; /* the others may have other frames */
    for (size_t i = 0; i < frames->count; i++) {
        if (frame_is_empty(&frames->states[i], convention) ||
            edge_leaves_function(flow, &frames->states[i], seed))
            continue;
        enum fit fit = try_frame(flow, seed, &frames->states[i], is_own && built == 1);
        if (fit != FIT_NONE)
            return fit == FIT_CONFIRMED;
    }
    uint64_t start = flow->graph.parts.items[part].region.range.start;
    if (is_own || !comparison_denies_entry(flow->graph.regions->code, start))
        try_frame(flow, seed, &convention->entry, is_own && frames->count && !built);
    return false;
}

bool unreached_follow(struct flow *flow, size_t part_count)
{
    struct frames frames;
    frames.dispatches_seen = frames.count = 0;
    bool confirms = false;
    for (size_t i = 0; i < part_count; i++) {
        struct part part = flow->graph.parts.items[i];
        bool may_start = true;
        for (uint32_t index = part.first_node; index < part.end_node; index++) {
            const struct node *node = &flow->graph.nodes.items[index];
            if (LIKELY(node->block != NONE)) {
                may_start = true;
                continue;
            }
            bool is_last_of_run = node->instruction.control == CONTROL_CALL ||
                                  !instruction_continues(&node->instruction);
            bool is_padding = node_is_padding(node);
            if (may_start && !is_padding)
                confirms |= try_frames(flow, &frames, index);
            may_start = is_last_of_run || (may_start && is_padding);
        }
    }
    return confirms;
}
