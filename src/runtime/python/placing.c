#include "runtime/python/placing.h"

/* Before a loop is linked and after it is unlinked, it calls at most a helper that calls nothing. */
enum { FRAMES_WHILE_UNLINKED = 2 };

static bool holds(const struct native_frame *frame, uint64_t anchor)
{
    return frame->sp <= anchor && anchor < frame->end;
}

/* A greenlet starts with a `CFrame` of its own, which runs no frame. */
static bool is_foreign(const struct native_stack *stack, uint64_t anchor)
{
    for (size_t i = 0; i < stack->count; i++)
        if (holds(&stack->frames[i], anchor))
            return stack->frames[i].code != CODE_OF_RUNTIME;
    return false;
}

/* In 3.10 the glimpse pairs frames and loops from the leaf on. While the innermost loop starts or
 * ends, it is in only one of the two lists, and each pair is off by one. That shows at the root. */
static bool pair_from_root(const struct native_stack *stack, struct glimpsed_call *calls,
                           size_t count)
{
    for (size_t root = 0; root < count; root++) {
        bool has_frame = !calls[root].is_hidden;
        bool has_loop = calls[root].anchor != ANCHOR_UNKNOWN &&
                        !(root + 2 >= count && is_foreign(stack, calls[root].anchor));
        if (has_frame == has_loop)
            continue;
        if (stack->frames->code != CODE_OF_RUNTIME ||
            holds(stack->frames, calls->anchor) != has_loop)
            return false;
        if (has_loop) {
            for (size_t i = 0; i < root; i++)
                calls[i].anchor = calls[i + 1].anchor;
        } else {
            for (size_t i = root; i; i--)
                calls[i].anchor = calls[i - 1].anchor;
            calls->anchor = stack->frames->sp;
        }
        return true;
    }
    return true;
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
        if (next == first && must_be_linked && frame->code == CODE_OF_RUNTIME &&
            stack->function_start(stack, i) == layout->loop)
            return false;
    }
    return true;
}

bool python_place_calls(const void *layout, const struct native_stack *stack,
                        struct glimpsed_call *calls, size_t count)
{
    const struct python_layout *python = layout;
    return (python->linking != PYTHON_CFRAME_PER_FRAME || pair_from_root(stack, calls, count)) &&
           has_all_loops(python, stack, calls, count);
}
