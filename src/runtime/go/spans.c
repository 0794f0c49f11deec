#include "runtime/go/spans.h"

enum {
    WINDOW_SIZE = 256,
    UNDER_SAVED_SP = 32 << 10, /* in the vDSO and in a signal handler, that may be stale */
    WITHOUT_SAVED_SP = 8 << 20,
    OVER_A_CALLBACK = 64 << 10, /* Go may only guess where the stack of a C thread ends */
};

struct window {
    struct peek_source source;
    uint8_t bytes[WINDOW_SIZE];
};

static bool move_window(struct memory *memory, uint64_t address, size_t size)
{
    struct window *window = memory->context;
    memory->start = address;
    memory->size =
        window->source.read(window->source.context, address, window->bytes, sizeof window->bytes);
    return memory->size >= size;
}

/* The register is tried only in Go's own code: elsewhere it may point at memory that a read would
 * disturb. In a signal handler the thread is on neither of its stacks, so the last try is blind. */
static bool find_thread(const struct go_search *search, struct memory *memory,
                        struct go_thread *thread)
{
    const struct go_layout *layout = &search->process->layout;
    uint64_t running = 0;
    if (range_holds(search->process->text, search->registers->pc))
        registers_get(search->arch, search->registers, layout->g_register, &running);
    const uint64_t tried[] = {*search->g0, running, search->clue};
    for (size_t i = 0; i < COUNT_OF(tried); i++)
        if (go_thread_read(thread, layout, memory, tried[i]) &&
            go_thread_has(thread, search->registers->value[search->arch->sp]))
            return true;
    return go_thread_read(thread, layout, memory, *search->g0);
}

/* A callback keeps the system stack's former saved sp at the present one. */
static bool may_be_in_callback(const struct go_layout *layout, struct memory *memory,
                               const struct go_stack *system)
{
    uint64_t outer;
    return layout->has_callbacks &&
           memory_read(memory, system->saved_sp + layout->callback_outer_sp, &outer,
                       sizeof outer) &&
           outer >= system->saved_sp && outer < system->range.end + OVER_A_CALLBACK;
}

static struct memory_span span_from(uint64_t start, uint64_t end)
{
    return (struct memory_span){start, start, end};
}

static struct memory_span span_of_stack(const struct go_stack *stack)
{
    bool has_sp = range_holds(stack->range, stack->saved_sp);
    uint64_t anchor = has_sp ? stack->saved_sp : stack->range.end - 1;
    uint64_t below = MIN(anchor - stack->range.start, has_sp ? UNDER_SAVED_SP : WITHOUT_SAVED_SP);
    return (struct memory_span){anchor - below, anchor, stack->range.end};
}

static size_t add_structs(const struct go_layout *layout, const struct go_thread *thread,
                          struct memory_span *spans)
{
    size_t g_size = MAX(layout->g_sp + GO_SAVED_PC_AFTER_SP, layout->g_link) + ARCH_WORD_SIZE;
    spans[0] = span_from(thread->m, thread->m + layout->m_curg + ARCH_WORD_SIZE);
    spans[1] = span_from(thread->system.g, thread->system.g + g_size);
    spans[2] = span_from(thread->curg, thread->curg + g_size);
    return thread->curg ? 3 : 2;
}

bool go_spans_find(const struct go_search *search, struct memory_span spans[GO_SPANS],
                   size_t *count)
{
    struct window window = {search->memory};
    struct memory memory = {.bytes = window.bytes, .move = move_window, .context = &window};
    struct go_thread thread;
    if (!find_thread(search, &memory, &thread))
        return false;
    const struct go_stack *system = &thread.system, *goroutine = &thread.goroutine;
    const struct go_layout *layout = &search->process->layout;
    uint64_t sp = search->registers->value[search->arch->sp], copied_end = search->copied_end;
    bool is_in_callback = may_be_in_callback(layout, &memory, system);
    bool is_on_goroutine = range_holds(goroutine->range, sp);
    bool is_on_system = range_holds(system->range, sp);
    uint64_t system_end = system->range.end + (is_in_callback ? OVER_A_CALLBACK : 0);
    uint64_t end = is_on_goroutine ? goroutine->range.end
                   : is_on_system  ? system_end
                                   : MAX(copied_end, sp + search->reach);
    *search->g0 = system->g;
    *count = 0;
    if (is_on_goroutine && !is_in_callback && end <= copied_end)
        return true;
    spans[(*count)++] = span_from(sp, end);
    *count += add_structs(layout, &thread, spans + *count);
    if (!is_on_goroutine && goroutine->g)
        spans[(*count)++] = span_of_stack(goroutine);
    if (is_on_goroutine && is_in_callback)
        spans[(*count)++] = span_from(system->saved_sp, system_end);
    else if (!is_on_goroutine && !is_on_system)
        spans[(*count)++] = span_of_stack(system);
    return true;
}
