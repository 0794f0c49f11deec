#include "runtime/go/thread.h"

/* The bounds of a system stack may be guesses. But a switch's frame is right under its saved sp. */
enum { LARGEST_SWITCH_FRAME = 512 };

static bool load(struct memory *memory, uint64_t address, uint64_t *word)
{
    return memory_read(memory, address, word, sizeof *word);
}

static bool read_stack(struct go_stack *stack, const struct go_layout *layout,
                       struct memory *memory, uint64_t g, uint64_t *m)
{
    stack->g = g;
    return load(memory, g + GO_G_STACK_START, &stack->range.start) &&
           load(memory, g + GO_G_STACK_END, &stack->range.end) &&
           load(memory, g + layout->g_m, m) && load(memory, g + layout->g_sp, &stack->saved_sp);
}

bool go_thread_read(struct go_thread *thread, const struct go_layout *layout, struct memory *memory,
                    uint64_t g)
{
    uint64_t g0, m;
    *thread = (struct go_thread){0};
    if (!g || !read_stack(&thread->system, layout, memory, g, &thread->m) || !thread->m ||
        !load(memory, thread->m + GO_M_G0, &g0) ||
        !load(memory, thread->m + layout->m_curg, &thread->curg))
        return false;
    if (g0 != g && !(read_stack(&thread->system, layout, memory, g0, &m) && m == thread->m))
        return false;
    if (thread->curg && !read_stack(&thread->goroutine, layout, memory, thread->curg, &m))
        return false;
    if (thread->curg && m != thread->m) /* it is being attached, or let go */
        thread->goroutine = (struct go_stack){0};
    return true;
}

bool go_thread_has(const struct go_thread *thread, uint64_t sp)
{
    return range_holds(thread->system.range, sp) || range_holds(thread->goroutine.range, sp) ||
           thread->system.saved_sp - sp <= LARGEST_SWITCH_FRAME;
}
