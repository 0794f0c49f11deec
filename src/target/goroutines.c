#include "target/goroutines.h"

/* A walk that has got to a frame whose caller is on the other stack. */
struct crossing {
    struct go_walk *go;
    const struct walker *walker;
    struct capture *capture;
    struct stack *stack;
    const struct go_runtime *runtime;
    const struct go_function *function; /* of that frame */
    uint64_t passed_sp;                 /* how far up the system stack the walk has been */
    struct registers caller;            /* the result */
};

static bool read_word(struct crossing *crossing, uint64_t address, uint64_t *word)
{
    return memory_read(&crossing->capture->stack, address, word, sizeof *word);
}

static bool try_g(struct crossing *crossing, uint64_t g, struct go_thread *thread)
{
    if (!go_thread_read(thread, &crossing->runtime->layout, &crossing->capture->stack, g) ||
        !go_thread_has(thread, crossing->stack->last_sp))
        return false;
    *crossing->go->clue = thread->system.g;
    return true;
}

/* C and assembly may use the register for other things. */
static bool find_thread(struct crossing *crossing, struct go_thread *thread)
{
    uint64_t g = 0;
    registers_get(crossing->walker->arch, &crossing->capture->registers,
                  crossing->runtime->layout.g_register, &g);
    return try_g(crossing, *crossing->go->clue, thread) || try_g(crossing, g, thread);
}

/* Goes to the caller from the frame that the function has on the stack where it was called. */
static enum walk_end leave_frame(struct crossing *crossing, uint64_t sp)
{
    const struct arch *arch = crossing->walker->arch;
    uint64_t entry_sp = sp + crossing->function->flow.frame_size;
    bool has_link = arch_has_link_register(arch);
    registers_set(arch, &crossing->caller, arch->sp, entry_sp + (has_link ? 0 : ARCH_WORD_SIZE));
    return read_word(crossing, has_link ? sp : entry_sp, &crossing->caller.pc) ? WALK_ONWARD
                                                                               : WALK_UNREADABLE;
}

static enum walk_end leave_system_stack(struct crossing *crossing)
{
    struct go_thread thread;
    if (!find_thread(crossing, &thread) ||
        !range_holds(thread.goroutine.range, thread.goroutine.saved_sp))
        return WALK_UNREADABLE;
    return leave_frame(crossing, thread.goroutine.saved_sp);
}

static bool has_scheduler_frame(const struct crossing *crossing)
{
    const struct stack *stack = crossing->stack;
    const struct walk_frame *last = &stack->frames[stack->count - 1];
    for (const struct walk_frame *frame = stack->frames; frame < last; frame++)
        if (frame->image == last->image &&
            go_runtime_function(crossing->runtime, frame->link_address)->role == GO_SCHEDULES)
            return true;
    return false;
}

/* Once the goroutine has let go of the thread, the system stack is all there is. */
static enum walk_end resume_goroutine(struct crossing *crossing)
{
    const struct arch *arch = crossing->walker->arch;
    const struct go_layout *layout = &crossing->runtime->layout;
    struct go_thread thread;
    if (has_scheduler_frame(crossing))
        return WALK_ROOT;
    if (!find_thread(crossing, &thread))
        return WALK_UNREADABLE;
    const struct go_stack *goroutine = &thread.goroutine;
    if (!goroutine->g)
        return WALK_ROOT;
    uint64_t link;
    if (crossing->function->role == GO_GROWS_STACK && arch_has_link_register(arch) &&
        read_word(crossing, goroutine->g + layout->g_link, &link))
        registers_set(arch, &crossing->caller, arch->entry_row->return_column, link);
    registers_set(arch, &crossing->caller, arch->sp, goroutine->saved_sp);
    bool is_read = range_holds(goroutine->range, goroutine->saved_sp) &&
                   read_word(crossing, goroutine->g + layout->g_sp + GO_SAVED_PC_AFTER_SP,
                             &crossing->caller.pc);
    return is_read ? WALK_ONWARD : WALK_UNREADABLE;
}

static enum walk_end leave_c(struct crossing *crossing)
{
    const struct go_layout *layout = &crossing->runtime->layout;
    uint64_t sp = crossing->stack->last_sp, g, depth, end;
    struct go_thread thread;
    crossing->passed_sp = sp;
    if (!read_word(crossing, sp + layout->c_call_g, &g) ||
        !read_word(crossing, sp + layout->c_call_depth, &depth))
        return WALK_UNREADABLE;
    if (!try_g(crossing, g, &thread) && !try_g(crossing, *crossing->go->clue, &thread))
        *crossing->go->clue = g;
    return read_word(crossing, g + GO_G_STACK_END, &end) ? leave_frame(crossing, end - depth)
                                                         : WALK_UNREADABLE;
}

/* The system stack's saved sp is that of the innermost callback, whose frame has the next one's. */
static enum walk_end leave_callback(struct crossing *crossing)
{
    struct go_thread thread;
    if (!find_thread(crossing, &thread))
        return WALK_UNREADABLE;
    uint64_t sp = thread.system.saved_sp;
    for (uint64_t outer; sp <= crossing->passed_sp; sp = outer)
        if (!read_word(crossing, sp + crossing->runtime->layout.callback_outer_sp, &outer) ||
            outer <= sp)
            return WALK_UNREADABLE;
    crossing->passed_sp = sp;
    return leave_frame(crossing, sp);
}

static enum walk_end cross(struct crossing *crossing)
{
    crossing->caller = (struct registers){0};
    switch (crossing->runtime->layout.is_known ? crossing->function->role : GO_ORDINARY) {
    case GO_BORROWS_STACK:
        return leave_system_stack(crossing);
    case GO_YIELDS:
    case GO_GROWS_STACK:
        return resume_goroutine(crossing);
    case GO_CALLS_C:
        return leave_c(crossing);
    case GO_CALLS_BACK:
        return leave_callback(crossing);
    default:
        return WALK_NO_RULE;
    }
}

static bool follows_call(const struct walker *walker, uint64_t pc)
{
    const struct code_region *region =
        code_region_find(walker->regions, walker->region_count, pc - 1);
    if (!region)
        return false;
    struct rule_query query = {region->image, {pc - region->load_bias, true}};
    return !rule_cache_answer(walker->cache, &walker->source, query)->is_synthetic;
}

/* Adds the caller's frames. A walk starts at a running instruction, which here is the call. */
static enum walk_end walk_on(struct crossing *crossing)
{
    struct stack *stack = crossing->stack;
    if (!follows_call(crossing->walker, crossing->caller.pc--))
        return WALK_NO_REGISTER;
    struct stack rest = {stack->frames + stack->count, 0, stack->capacity - stack->count,
                         .places = stack->places ? stack->places + stack->count : NULL};
    enum walk_end end = walk(crossing->walker, &crossing->caller, &crossing->capture->stack, &rest);
    if (rest.places && rest.count)
        rest.places->pc++;
    stack->count += rest.count;
    stack->last_sp = rest.last_sp;
    stack->end = rest.end;
    stack->ends_at_zero = rest.ends_at_zero;
    stack->has_assumed_row |= rest.has_assumed_row;
    return end;
}

/* NULL unless the frame is in Go's code. */
static const struct go_runtime *runtime_of(const struct go_walk *go, const struct walk_frame *frame)
{
    struct binary *binary = frame->image ? images_get(go->images, frame->image)->binary : NULL;
    const struct go_runtime *runtime = binary ? binary_go_runtime(binary) : NULL;
    return runtime && range_holds(runtime->text, frame->link_address) ? runtime : NULL;
}

/* Whether the last frame's function moves Go's stack pointer. */
static bool find_switch(struct crossing *crossing)
{
    const struct stack *stack = crossing->stack;
    const struct walk_frame *last = stack->count ? &stack->frames[stack->count - 1] : NULL;
    crossing->runtime = last ? runtime_of(crossing->go, last) : NULL;
    if (!crossing->runtime)
        return false;
    crossing->function = go_runtime_function(crossing->runtime, last->link_address);
    return crossing->function->role >= GO_MOVES_SP;
}

/* Whether a walk through Go's code has left a lone copy, as one does from a signal handler. */
static bool has_left_copy(const struct go_walk *go, const struct stack *stack,
                          const struct memory *copy)
{
    if (copy->move || stack->last_sp - copy->start <= copy->size)
        return false;
    for (size_t i = 0; i < stack->count; i++)
        if (runtime_of(go, &stack->frames[i]))
            return true;
    return false;
}

enum walk_end go_walk(struct go_walk *go, const struct walker *walker, struct capture *capture,
                      struct stack *stack)
{
    enum walk_end end = walk(walker, &capture->registers, &capture->stack, stack);
    go->lacks_goroutine = false;
    if (LIKELY(end != WALK_NO_RULE && end != WALK_UNREADABLE))
        return end;
    struct crossing crossing = {go, walker, capture, stack};
    while (end == WALK_NO_RULE && find_switch(&crossing)) {
        end = cross(&crossing);
        if (end != WALK_ONWARD)
            break;
        end = walk_on(&crossing);
    }
    go->lacks_goroutine = end == WALK_UNREADABLE &&
                          (find_switch(&crossing) || has_left_copy(go, stack, &capture->stack));
    return end;
}

struct go_process go_find_runtime(const struct address_space *space)
{
    VECTOR_EACH(region, &space->regions) {
        struct binary *binary = images_get(space->images, region->image)->binary;
        const struct go_runtime *go = binary ? binary_go_runtime(binary) : NULL;
        if (go && go->layout.is_known)
            return (struct go_process){
                go->layout, {go->text.start + region->load_bias, go->text.end + region->load_bias}};
    }
    return (struct go_process){0};
}
