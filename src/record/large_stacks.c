#include "record/large_stacks.h"

#include "base/clock.h"
#include "binary/symbols.h"
#include "record/breaks.h"
#include "record/proc.h"

enum {
    /* A lone cut sample, as of a stack that has just grown into a new page, is not worth stops. */
    PERIODS_BETWEEN_RELATED_CUTS = 250,
    MISSED_STOPS_BEFORE_FLUSH = 4,
};

static const uint64_t release_after_ns = SECOND;
static const uint64_t retry_after_ns = 100 * MILLISECOND;

struct held_sample {
    uint64_t time_ns;
    struct sampled_stack stack; /* with frames of its own */
};

struct large_stack {
    uint64_t last_cut_ns, retry_ns, started_ns;
    const char *reason; /* why its cut samples stay broken */
    struct stopper *stopper;
    struct registers at_last_stop;
    VECTOR(struct held_sample) held;
};

/* It traces its own process at exit, and fails the program if it cannot. */
static bool has_leak_sanitizer(const struct process *process)
{
    VECTOR_EACH(region, &process->space.regions) {
        const struct binary *binary = images_get(process->space.images, region->image)->binary;
        if (binary &&
            symbol_lookup(binary_file(binary), "__lsan_do_leak_check", &(struct symbol){0}))
            return true;
    }
    return false;
}

/* Returns the reason for the samples that are cut all the same. */
static const char *start_stopping(struct large_stacks *large, struct thread *thread)
{
    struct large_stack *state = thread->large_stack;
    if (proc_blocks_signal(thread->tid, STOPPER_SIGNAL))
        return break_text(BREAK_BLOCKS_SIGNAL);
    if (has_leak_sanitizer(thread->process)) {
        state->retry_ns = UINT64_MAX;
        return break_text(BREAK_LEAK_SANITIZER);
    }
    state->stopper = stopper_start(thread->tid, large->period_ns, large->on_stop);
    state->started_ns = clock_now_ns();
    return break_text(state->stopper ? BREAK_BETWEEN_STOPS : BREAK_CANNOT_TRACE);
}

static void note_cut(struct large_stacks *large, struct thread *thread, uint64_t time_ns)
{
    struct large_stack *state = thread->large_stack;
    if (!state) {
        state = thread->large_stack = xcalloc(1, sizeof *state);
        state->reason = break_text(large->may_stop ? BREAK_BETWEEN_STOPS : BREAK_NO_STOP);
    } else if (large->may_stop && !state->stopper && time_ns >= state->retry_ns &&
               time_ns - state->last_cut_ns < PERIODS_BETWEEN_RELATED_CUTS * large->period_ns) {
        state->retry_ns = time_ns + retry_after_ns;
        state->reason = start_stopping(large, thread);
    }
    state->last_cut_ns = time_ns;
}

static void drop_held(struct large_stack *state)
{
    VECTOR_EACH(sample, &state->held)
        free((void *)sample->stack.frames);
    state->held.count = 0;
}

void large_stacks_flush(struct large_stacks *large, struct thread *thread)
{
    struct large_stack *state = thread->large_stack;
    if (!state)
        return;
    VECTOR_EACH(sample, &state->held) {
        if (sample->stack.is_cut)
            sample->stack.reason = state->reason;
        sample_log_add(large->log, thread, sample->time_ns, &sample->stack, 1);
    }
    drop_held(state);
}

static void hold(struct large_stacks *large, struct thread *thread, uint64_t time_ns,
                 struct sampled_stack stack)
{
    struct large_stack *state = thread->large_stack;
    size_t size = stack.count * sizeof *stack.frames;
    stack.frames = memcpy(xmalloc(size), stack.frames, size);
    vector_push(&state->held, (struct held_sample){time_ns, stack});
    if (state->held.count > MISSED_STOPS_BEFORE_FLUSH * (stopper_periods(state->stopper) + 1)) {
        state->reason =
            break_text(proc_blocks_signal(thread->tid, STOPPER_SIGNAL) ? BREAK_BLOCKS_SIGNAL
                                                                       : BREAK_BETWEEN_STOPS);
        large_stacks_flush(large, thread);
    }
}

/* The kernel's work for a stop is backstay's doing, not the program's. Through all of it the
 * thread's own registers stay those of the stop. */
static bool is_overhead(const struct large_stack *state, const struct capture *capture)
{
    const struct registers *ours = &state->at_last_stop, *theirs = &capture->registers;
    bool is_same = capture->in_kernel && ours->known && ours->pc == theirs->pc;
    for (unsigned i = 0; is_same && i < ARCH_WALKED_REGISTERS; i++)
        is_same = !(ours->known >> i & 1) || ours->value[i] == theirs->value[i];
    return is_same;
}

void large_stacks_take_sample(struct large_stacks *large, struct thread *thread,
                              const struct event *event, struct sampled_stack stack)
{
    const struct large_stack *state = thread->large_stack;
    bool in_kernel = event->capture.in_kernel;
    /* A stop cannot stand for samples from before its stopper started. */
    bool is_stopping = state && state->stopper && event->time_ns >= state->started_ns;
    if (state && is_overhead(state, &event->capture)) {
        large->overhead_ns += large->period_ns;
        return;
    }
    if (stack.is_cut && !in_kernel)
        note_cut(large, thread, event->time_ns);
    if (is_stopping && !in_kernel) {
        hold(large, thread, event->time_ns, stack);
        return;
    }
    if (stack.is_cut)
        stack.reason = in_kernel ? break_text(BREAK_IN_KERNEL) : thread->large_stack->reason;
    sample_log_add(large->log, thread, event->time_ns, &stack, 1);
}

void large_stacks_begin_stop(struct thread *thread, const struct registers *registers)
{
    if (thread->large_stack)
        thread->large_stack->at_last_stop = *registers;
}

bool large_stacks_awaits_stop(const struct thread *thread)
{
    return thread->large_stack && thread->large_stack->held.count;
}

void large_stacks_take_stop(struct large_stacks *large, struct thread *thread, uint64_t time_ns,
                            const struct sampled_stack *stack)
{
    sample_log_add(large->log, thread, time_ns, stack, thread->large_stack->held.count);
    drop_held(thread->large_stack);
    large->stop_count++;
}

static void dismiss(struct large_stacks *large, struct thread *thread)
{
    struct large_stack *state = thread->large_stack;
    large_stacks_flush(large, thread);
    if (state->stopper && !stopper_end(state->stopper, false))
        vector_push(&large->dismissed, state->stopper);
    state->stopper = NULL;
}

void large_stacks_review(struct large_stacks *large, struct thread *thread, uint64_t now_ns)
{
    const struct large_stack *state = thread->large_stack;
    if (state && state->last_cut_ns + release_after_ns + 4 * large->period_ns < now_ns)
        dismiss(large, thread);
}

void large_stacks_forget(struct large_stacks *large, struct thread *thread)
{
    if (!thread->large_stack)
        return;
    dismiss(large, thread);
    vector_deinit(&thread->large_stack->held);
    free(thread->large_stack);
    thread->large_stack = NULL;
}

void large_stacks_reap(struct large_stacks *large, bool wait)
{
    size_t kept = 0;
    VECTOR_EACH(stopper, &large->dismissed)
        if (!stopper_end(*stopper, wait))
            large->dismissed.items[kept++] = *stopper;
    large->dismissed.count = kept;
    if (!kept)
        vector_deinit(&large->dismissed);
}
