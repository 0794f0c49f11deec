#include "runtime/python/placing.h"

/* Before a loop is linked and after it is unlinked, it calls at most a helper that calls nothing.
 */
enum { FRAMES_WHILE_UNLINKED = 2 };

/* No compiler makes it so small. Most frames are, and need no search for their function. */
enum { SMALLEST_LOOP_FRAME = 128 };

static bool holds(const struct native_frame *frame, uint64_t anchor)
{
    return frame->sp <= anchor && anchor < frame->end;
}

/* Its number, or the count. */
static size_t frame_holding(const struct native_stack *stack, uint64_t anchor)
{
    size_t at = 0;
    while (at < stack->count && !holds(&stack->frames[at], anchor))
        at++;
    return at;
}

static bool is_loop(const struct python_layout *layout, const struct native_stack *stack, size_t at)
{
    const struct native_frame *frame = &stack->frames[at];
    return frame->code == CODE_OF_RUNTIME && frame->end - frame->sp >= SMALLEST_LOOP_FRAME &&
           stack->function_start(stack, at) == layout->loop;
}

/* A greenlet starts with a `CFrame` of its own, which runs no frame. */
static bool has_loop(const struct native_stack *stack, const struct glimpsed_call *calls, size_t at,
                     size_t count)
{
    if (calls[at].anchor != calls[count - 1].anchor)
        return calls[at].anchor != ANCHOR_UNKNOWN;
    size_t holder = frame_holding(stack, calls[at].anchor);
    return holder < stack->count ? stack->frames[holder].code == CODE_OF_RUNTIME
                                 : calls[at].anchor != ANCHOR_UNKNOWN;
}

/* Gives the first group that anchor, and each further one the anchor of the group before it. */
static void pass_anchors_on(struct glimpsed_call *call, size_t count, ptrdiff_t step,
                            uint64_t anchor)
{
    for (uint64_t own = anchor; count--; call += count ? step : 0) {
        if (call->anchor != own) {
            anchor = own;
            own = call->anchor;
        }
        call->anchor = anchor;
    }
}

/* In 3.10 the glimpse pairs frames and loops from the leaf on. While the innermost loop starts or
 * ends, it is in only one of the two lists, and each pair is off by one. That shows at the root. */
static bool pair_from_root(const struct native_stack *stack, struct glimpsed_call *calls,
                           size_t count)
{
    size_t odd = 0;
    while (odd < count && calls[odd].is_hidden != has_loop(stack, calls, odd, count))
        odd++;
    if (odd == count)
        return true;
    bool is_loop_spare = calls[odd].is_hidden;
    if (stack->frames->code != CODE_OF_RUNTIME ||
        holds(stack->frames, calls->anchor) != is_loop_spare)
        return false;
    if (is_loop_spare)
        pass_anchors_on(calls + odd, odd + 1, -1, calls[odd].anchor);
    else
        pass_anchors_on(calls, odd + 1, 1, stack->frames->sp);
    return true;
}

/* A guessed anchor may be a copy that an earlier call left further inward. Its group belongs to the
 * first loop from there on, unless that has a group of its own. */
static bool settle_guess(const struct python_layout *layout, const struct native_stack *stack,
                         struct glimpsed_call *calls, size_t count)
{
    size_t loop = MAX(frame_holding(stack, calls->anchor), 1), at = 0;
    while (loop < stack->count && !is_loop(layout, stack, loop))
        loop++;
    if (loop >= stack->count)
        return false;
    for (; at < count && calls[at].mark; at++)
        calls[at].anchor = stack->frames[loop].sp;
    return at == count || calls[at].anchor >= stack->frames[loop].end;
}

/* A loop without an anchor shows that frames are missing. Those beyond the last anchor are another
 * matter: a greenlet's frames end where it started, but its stack goes on. */
static bool has_all_loops(const struct python_layout *layout, const struct native_stack *stack,
                          const struct glimpsed_call *calls, size_t count)
{
    size_t next = 0;
    for (size_t i = 0; i < stack->count && (next < count || !count); i++) {
        const struct native_frame *frame = &stack->frames[i];
        size_t first = next;
        while (next < count && holds(frame, calls[next].anchor))
            next++;
        bool must_be_linked = i >= FRAMES_WHILE_UNLINKED && frame->is_return && frame->end;
        if (next == first && must_be_linked && is_loop(layout, stack, i))
            return false;
    }
    return true;
}

bool python_place_calls(const void *layout, const struct native_stack *stack,
                        struct glimpsed_call *calls, size_t count)
{
    const struct python_layout *python = layout;
    if (count && calls->mark && !settle_guess(python, stack, calls, count))
        return false;
    return (python->linking != PYTHON_CFRAME_PER_FRAME || pair_from_root(stack, calls, count)) &&
           has_all_loops(python, stack, calls, count);
}
