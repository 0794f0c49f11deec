#include "count/engine/frames.h"

#include <sys/mman.h>

#include "count/engine/stretches.h"

enum {
    FIRST_FRAMES = 20,
    /* How far below its own slot a function may be when it jumps to the entry of another, or into
     * the middle of one. Anything further is another stack. */
    DEEPEST_TAIL_CALL = 256,
    DEEPEST_JUMP = 1 << 20,
    /* A stack that was left can be resumed at this many of its innermost frames. */
    RESUMABLE_FRAMES = 32,
};

/* A stack that no thread is on. */
struct parked {
    struct call_frame *frames, *top, *last;
    uint32_t root;      /* of the tree that its contexts are in */
    uint32_t key_count; /* it is forgotten when other stacks have taken all its slots */
};

_Atomic bool frames_are_instrumented;

static VECTOR(struct parked) parked;
static VECTOR(uint32_t) free_numbers;
static struct map parked_by_slot;

static uint64_t slot_of(const struct call_frame *frame)
{
    return frame->slot + (frame->toggler != 0);
}

static uint32_t root_of(const struct thread *thread)
{
    return thread->contexts.roots[thread_collects(thread)];
}

/* Gives each frame its context in the tree that the thread now counts in. */
static void rebase(struct thread *thread)
{
    struct call_frame *frame = thread->frames;
    frame->context = frame->function == FUNCTION_BROKEN
                         ? contexts_child(thread, root_of(thread), 0, FUNCTION_BROKEN)
                         : root_of(thread);
    for (; frame < thread->fast->top; frame++)
        frame[1].context = contexts_child(thread, frame->context,
                                          context_at(frame[1].context)->site, frame[1].function);
    contexts_switch(thread, frame->context);
}

static void start_stack(struct thread *thread, uint32_t root_function)
{
    thread->frames = xmalloc(FIRST_FRAMES * sizeof *thread->frames);
    *thread->frames = (struct call_frame){UINT64_MAX, .function = root_function};
    thread->fast->top = thread->frames;
    thread->fast->last = thread->frames + FIRST_FRAMES - 1;
    rebase(thread);
}

void frames_follow_collection(struct thread *thread)
{
    bool collects = thread->wants_collection && frames_are_instrumented;
    if (LIKELY(collects == thread_collects(thread)))
        return;
    if (!thread->ignored)
        thread->ignored = own_map(0, COUNTS_AREA_SIZE, PROT_READ | PROT_WRITE);
    contexts_switch(thread, thread->fast->context);
    struct fast_state *next = collects ? thread->counted : thread->ignored;
    *next = *thread->fast;
    thread->fast = next;
    machine_use_fast_state(&thread->machine, next);
    rebase(thread);
}

void frames_begin(struct thread *thread)
{
    thread->fast = thread->counted;
    machine_use_fast_state(&thread->machine, thread->fast);
    contexts_begin(thread);
    if (thread->frames) {
        thread->fast->top = thread->fast->last = thread->frames + thread->inherited_frames - 1;
        rebase(thread);
    } else {
        start_stack(thread, FUNCTION_ROOT);
    }
    frames_follow_collection(thread);
}

void frames_inherit(struct thread *thread, const struct thread *parent)
{
    size_t count = parent->fast->top - parent->frames + 1;
    thread->frames = xmalloc(count * sizeof *thread->frames);
    memcpy(thread->frames, parent->frames, count * sizeof *thread->frames);
    thread->inherited_frames = count;
}

static void close_above(struct thread *thread, struct call_frame *frame)
{
    for (; thread->fast->top > frame; thread->fast->top--)
        thread->wants_collection ^= thread->fast->top->toggler != 0;
    contexts_switch(thread, frame->context);
}

static void push(struct thread *thread, uint64_t slot, uint32_t site, uint32_t function)
{
    struct fast_state *fast = thread->fast;
    if (fast->top == fast->last) {
        size_t count = fast->top - thread->frames + 1;
        thread->frames = xreallocarray(thread->frames, 2 * count, sizeof *thread->frames);
        fast->top = thread->frames + count - 1;
        fast->last = fast->top + count;
    }
    uint32_t context = contexts_child(thread, fast->top->context, site, function);
    *++fast->top = (struct call_frame){slot, context, function};
    contexts_switch(thread, context);
}

/* Only the outermost call of a function toggles, until its frame is closed. */
static void toggle(struct thread *thread)
{
    struct call_frame *top = thread->fast->top;
    for (const struct call_frame *frame = top; frame > thread->frames; frame--)
        if (frame->toggler == top->function)
            return;
    uint64_t slot = slot_of(top);
    top->toggler = top->toggler ? 0 : top->function;
    top->slot = slot - (top->toggler != 0);
    thread->wants_collection = !thread->wants_collection;
}

static void count_call(struct thread *thread, struct destination destination)
{
    if (destination.toggles)
        toggle(thread);
    frames_follow_collection(thread);
    context_at(thread->fast->context)->calls++;
}

/* The innermost frame runs the destination from now on, as after a tail call. */
static void become(struct thread *thread, struct destination destination)
{
    struct call_frame *top = thread->fast->top;
    uint64_t sp = machine_sp(&thread->machine);
    if (top == thread->frames) {
        push(thread, sp, 0, destination.function);
    } else if (top->function != destination.function || destination.is_entry) {
        top->function = destination.function;
        top->context =
            contexts_child(thread, top[-1].context, context_at(top->context)->site, top->function);
        contexts_switch(thread, top->context);
    }
    /* A part of a function can look like a whole, but is not entered with the stack of a call. */
    if (destination.is_entry && sp + DEEPEST_TAIL_CALL >= slot_of(thread->fast->top))
        count_call(thread, destination);
}

static struct call_frame *find_slot(const struct call_frame *frames, struct call_frame *top,
                                    uint64_t slot)
{
    for (; top > frames; top--)
        if (slot_of(top) == slot)
            return top;
    return NULL;
}

static void forget(uint32_t number)
{
    free(parked.items[number].frames);
    vector_push(&free_numbers, number);
}

/* The frames above this one are keys. Nothing returns to the caller of the outermost. */
static const struct call_frame *below_keys(const struct parked *stack)
{
    return stack->frames + MAX(stack->top - stack->frames - RESUMABLE_FRAMES, 1);
}

static void park(struct thread *thread)
{
    if (!free_numbers.count) {
        vector_push(&free_numbers, parked.count);
        vector_push(&parked, (struct parked){0});
    }
    uint32_t number = free_numbers.items[--free_numbers.count];
    struct parked *stack = &parked.items[number];
    *stack =
        (struct parked){thread->frames, thread->fast->top, thread->fast->last, root_of(thread)};
    for (const struct call_frame *frame = stack->top; frame > below_keys(stack); frame--) {
        uint32_t earlier = map_get(&parked_by_slot, slot_of(frame));
        if (earlier == number)
            continue;
        if (earlier != MAP_ABSENT && --parked.items[earlier].key_count == 0)
            forget(earlier);
        map_set(&parked_by_slot, slot_of(frame), number);
        stack->key_count++;
    }
    if (!stack->key_count)
        forget(number);
}

/* Changes to a stack on which the function made a call from this slot, and closes that call. */
static bool resume(struct thread *thread, uint64_t slot, uint32_t function)
{
    if (!parked_by_slot.count)
        return false;
    lock_take(&stretches_lock);
    uint32_t number = map_get(&parked_by_slot, slot);
    struct parked stack = number == MAP_ABSENT ? (struct parked){0} : parked.items[number];
    struct call_frame *call = find_slot(stack.frames, stack.top, slot);
    bool fits = call && call[-1].function == function;
    if (fits) {
        for (const struct call_frame *frame = stack.top; frame > below_keys(&stack); frame--)
            if (map_get(&parked_by_slot, slot_of(frame)) == number)
                map_remove(&parked_by_slot, slot_of(frame));
        vector_push(&free_numbers, number);
        park(thread);
    }
    lock_release(&stretches_lock);
    if (!fits)
        return false;
    thread->frames = stack.frames;
    thread->fast->top = stack.top;
    thread->fast->last = stack.last;
    if (stack.root != root_of(thread))
        rebase(thread);
    close_above(thread, call - 1);
    return true;
}

/* Closes frames until the function is innermost, if it is open at or above the stack pointer. */
static bool unwind_to(struct thread *thread, uint32_t function, uint64_t sp)
{
    for (struct call_frame *frame = thread->fast->top; frame > thread->frames; frame--) {
        if (frame->function == function && slot_of(frame) >= sp) {
            close_above(thread, frame);
            return true;
        }
    }
    return false;
}

/* After a return or an indirect jump, which may have gone anywhere on any stack. */
static void land(struct thread *thread, struct destination destination)
{
    struct call_frame *top = thread->fast->top;
    uint64_t sp = machine_sp(&thread->machine), slot = sp - MACHINE_RETURN_POPS;
    if (top == thread->frames || sp == slot_of(top)) {
        become(thread, destination);
        return;
    }
    struct call_frame *call = find_slot(thread->frames, top, slot);
    if (call) {
        close_above(thread, call - 1);
        /* A call that never returns can be the last instruction before another function. */
        destination.is_entry &= call[-1].function != destination.function;
        become(thread, destination);
        return;
    }
    if (resume(thread, slot, destination.function) ||
        (!destination.is_entry && unwind_to(thread, destination.function, sp)))
        return;
    if (slot_of(top) - sp > (destination.is_entry ? DEEPEST_TAIL_CALL : DEEPEST_JUMP)) {
        lock_take(&stretches_lock);
        park(thread);
        lock_release(&stretches_lock);
        start_stack(thread, destination.is_entry ? FUNCTION_ROOT : FUNCTION_BROKEN);
    }
    become(thread, destination);
}

/* Only the outermost of a function's calls to itself has a site. Otherwise a function that calls
 * itself from two places would need a context for every call. */
static bool is_within_recursion(const struct call_frame *top, uint32_t function)
{
    return top->function == function && top[-1].function == function;
}

static void call(struct thread *thread, uint32_t site, struct destination destination)
{
    struct call_frame *top = thread->fast->top;
    uint64_t sp = machine_sp(&thread->machine);
    struct call_frame *stale = sp >= slot_of(top) ? find_slot(thread->frames + 1, top, sp) : NULL;
    if (stale)
        close_above(thread, stale - 1);
    if (is_within_recursion(thread->fast->top, destination.function))
        site = 0;
    push(thread, sp, site, destination.function);
    count_call(thread, destination);
}

void frames_arrive(struct thread *thread, enum arrival arrival, uint32_t site,
                   struct destination destination)
{
    if (arrival == ARRIVAL_CALL)
        call(thread, site, destination);
    else if (arrival == ARRIVAL_JUMP && site == SITE_OF_DIRECT_JUMP)
        become(thread, destination);
    else if (arrival != ARRIVAL_PLAIN || thread->fast->top->function != destination.function)
        land(thread, destination);
    frames_follow_collection(thread);
}

void frames_enter_signal(struct thread *thread, uint32_t restorer)
{
    push(thread, machine_sp(&thread->machine) + MACHINE_RETURN_POPS, 0, restorer);
}

void frames_leave_signal(struct thread *thread)
{
    struct call_frame *restorer =
        find_slot(thread->frames + 1, thread->fast->top, machine_sp(&thread->machine));
    if (restorer)
        close_above(thread, restorer - 1);
}
