#include "sample/hold/go_spans.h"

#include "arch/host.h"
#include "linux/proc.h"
#include "target/goroutines.h"

enum {
    WINDOW_SIZE = 256,
    UNDER_SAVED_SP = 32 << 10, /* in the vDSO and in a signal handler, that may be stale */
    WITHOUT_SAVED_SP = 8 << 20,
    OVER_A_CALLBACK = 64 << 10, /* Go may only guess where the stack of a C thread ends */
};

struct window {
    pid_t tid;
    uint8_t bytes[WINDOW_SIZE];
};

struct hold_go go_spans_runtime(const struct address_space *space)
{
    VECTOR_EACH(region, &space->regions) {
        struct binary *binary = images_get(space->images, region->image)->binary;
        const struct go_runtime *go = binary ? binary_go_runtime(binary) : NULL;
        if (go && go->layout.is_known)
            return (struct hold_go){
                go->layout, {go->text.start + region->load_bias, go->text.end + region->load_bias}};
    }
    return (struct hold_go){0};
}

static bool move_window(struct memory *memory, uint64_t address, size_t size)
{
    struct window *window = memory->context;
    memory->start = address;
    memory->size = proc_read_memory(window->tid, address, window->bytes, sizeof window->bytes);
    return memory->size >= size;
}

/* The register is tried only in Go's own code: elsewhere it may point at memory that a read would
 * disturb. In a signal handler the thread is on neither of its stacks, so the last try is blind. */
static bool find_thread(const struct hold_plan *plan, const struct capture *capture,
                        struct memory *memory, uint64_t known_g0, struct go_thread *thread)
{
    const struct go_layout *layout = &plan->go.layout;
    uint64_t running = 0;
    if (range_holds(plan->go.text, capture->registers.pc))
        registers_get(host_arch, &capture->registers, layout->g_register, &running);
    const uint64_t tried[] = {known_g0, running, plan->go_clue};
    for (size_t i = 0; i < COUNT_OF(tried); i++)
        if (go_thread_read(thread, layout, memory, tried[i]) &&
            go_thread_has(thread, capture->stack.start))
            return true;
    return go_thread_read(thread, layout, memory, known_g0);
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

static struct hold_span span_from(uint64_t start, uint64_t end)
{
    return (struct hold_span){start, start, end};
}

static struct hold_span span_of_stack(const struct go_stack *stack)
{
    bool has_sp = range_holds(stack->range, stack->saved_sp);
    uint64_t anchor = has_sp ? stack->saved_sp : stack->range.end - 1;
    uint64_t below = MIN(anchor - stack->range.start, has_sp ? UNDER_SAVED_SP : WITHOUT_SAVED_SP);
    return (struct hold_span){anchor - below, anchor, stack->range.end};
}

static size_t add_structs(const struct go_layout *layout, const struct go_thread *thread,
                          struct hold_span *spans)
{
    size_t g_size = MAX(layout->g_sp + GO_SAVED_PC_AFTER_SP, layout->g_link) + ARCH_WORD_SIZE;
    spans[0] = span_from(thread->m, thread->m + layout->m_curg + ARCH_WORD_SIZE);
    spans[1] = span_from(thread->system.g, thread->system.g + g_size);
    spans[2] = span_from(thread->curg, thread->curg + g_size);
    return thread->curg ? 3 : 2;
}

bool go_spans_find(const struct hold_plan *plan, const struct event *sample, uint64_t copied_end,
                   uint64_t *g0, struct hold_span spans[HOLD_SPANS], size_t *count)
{
    struct window window = {sample->tid};
    struct memory memory = {.bytes = window.bytes, .move = move_window, .context = &window};
    struct go_thread thread;
    if (!find_thread(plan, &sample->capture, &memory, *g0, &thread))
        return false;
    const struct go_stack *system = &thread.system, *goroutine = &thread.goroutine;
    uint64_t sp = sample->capture.stack.start;
    bool is_in_callback = may_be_in_callback(&plan->go.layout, &memory, system);
    bool is_on_goroutine = range_holds(goroutine->range, sp);
    bool is_on_system = range_holds(system->range, sp);
    uint64_t system_end = system->range.end + (is_in_callback ? OVER_A_CALLBACK : 0);
    uint64_t end = is_on_goroutine ? goroutine->range.end
                   : is_on_system  ? system_end
                                   : MAX(copied_end, sp + plan->reach);
    *g0 = system->g;
    *count = 0;
    if (is_on_goroutine && !is_in_callback && end <= copied_end)
        return true;
    spans[(*count)++] = span_from(sp, end);
    *count += add_structs(&plan->go.layout, &thread, spans + *count);
    if (!is_on_goroutine && goroutine->g)
        spans[(*count)++] = span_of_stack(goroutine);
    if (is_on_goroutine && is_in_callback)
        spans[(*count)++] = span_from(system->saved_sp, system_end);
    else if (!is_on_goroutine && !is_on_system)
        spans[(*count)++] = span_of_stack(system);
    return true;
}
