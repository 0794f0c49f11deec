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

/* Why a thread's cut samples stay broken. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_OPTION,
    OBSTACLE_BLOCKED_NOW,
    OBSTACLE_BLOCKED_OFTEN,
    OBSTACLE_REFUSED,
    OBSTACLE_LEAK_SANITIZER,
};

#define FOR_GOOD (UINT64_MAX / 2)

static const struct {
    enum stack_break reason;
    uint64_t retry_after_ns;
} obstacles[] = {
    [OBSTACLE_NONE] = {BREAK_BETWEEN_STOPS, 0},
    [OBSTACLE_OPTION] = {BREAK_NO_STOP, FOR_GOOD},
    [OBSTACLE_BLOCKED_NOW] = {BREAK_BLOCKS_SIGNAL, 100 * MILLISECOND},
    [OBSTACLE_BLOCKED_OFTEN] = {BREAK_BLOCKS_SIGNAL, 5 * SECOND},
    [OBSTACLE_REFUSED] = {BREAK_CANNOT_TRACE, 500 * MILLISECOND},
    [OBSTACLE_LEAK_SANITIZER] = {BREAK_LEAK_SANITIZER, FOR_GOOD},
};

struct held_sample {
    uint64_t time_ns, weight;
    uint16_t metric;
    struct sampled_stack stack; /* with frames of its own */
};

struct large_stack {
    uint64_t last_cut_ns;
    enum obstacle obstacle;
    uint64_t retry_ns;
    struct stopper *stopper; /* or NULL */
    struct registers at_last_stop;
    VECTOR(struct held_sample) held;
};

static void set_obstacle(struct large_stack *state, enum obstacle obstacle)
{
    state->obstacle = obstacle;
    state->retry_ns = clock_now_ns() + obstacles[obstacle].retry_after_ns;
}

static size_t count_held(const struct large_stack *state, uint16_t metric)
{
    size_t count = 0;
    VECTOR_EACH(sample, &state->held)
        count += sample->metric == metric;
    return count;
}

/* Returns their weight. */
static uint64_t drop_held(struct large_stack *state, uint16_t metric)
{
    uint64_t weight = 0;
    size_t kept = 0;
    VECTOR_EACH(sample, &state->held) {
        if (sample->metric == metric) {
            weight += sample->weight;
            free((void *)sample->stack.frames);
        } else {
            state->held.items[kept++] = *sample;
        }
    }
    state->held.count = kept;
    return weight;
}

static void log_capture(struct large_stacks *large, struct thread *thread,
                        const struct event *event, const struct sampled_stack *stack)
{
    sample_log_add(large->log, thread, event->time_ns, stack, event->capture.metric,
                   event->capture.weight);
}

static void log_held(struct large_stacks *large, struct thread *thread, enum obstacle obstacle)
{
    VECTOR_EACH(sample, &thread->large_stack->held) {
        sampled_stack_explain_cut(&sample->stack, obstacles[obstacle].reason);
        sample_log_add(large->log, thread, sample->time_ns, &sample->stack, sample->metric,
                       sample->weight);
        free((void *)sample->stack.frames);
    }
    thread->large_stack->held.count = 0;
}

void large_stacks_flush(struct large_stacks *large, struct thread *thread)
{
    if (thread->large_stack)
        log_held(large, thread, thread->large_stack->obstacle);
}

void large_stacks_miss_stop(struct large_stacks *large, struct thread *thread)
{
    if (thread->large_stack)
        log_held(large, thread, OBSTACLE_BLOCKED_NOW);
}

static void dismiss(struct large_stacks *large, struct thread *thread)
{
    struct large_stack *state = thread->large_stack;
    large_stacks_flush(large, thread);
    if (state->stopper && !stopper_end(state->stopper, false))
        vector_push(&large->dismissed, state->stopper);
    state->stopper = NULL;
}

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

static enum obstacle start_stopper(struct large_stacks *large, struct thread *thread)
{
    if (proc_blocks_signal(thread->tid, STOPPER_SIGNAL))
        return OBSTACLE_BLOCKED_NOW;
    if (has_leak_sanitizer(thread->process))
        return OBSTACLE_LEAK_SANITIZER;
    thread->large_stack->stopper =
        stopper_start(thread->tid, large->counters, large->period_ns, large->on_stop);
    return thread->large_stack->stopper ? OBSTACLE_NONE : OBSTACLE_REFUSED;
}

static void dismiss_if_failed(struct large_stacks *large, struct thread *thread)
{
    enum stopper_state state = stopper_state(thread->large_stack->stopper);
    if (state != STOPPER_REFUSED && state != STOPPER_HINDERED)
        return;
    set_obstacle(thread->large_stack,
                 state == STOPPER_REFUSED ? OBSTACLE_REFUSED : OBSTACLE_BLOCKED_OFTEN);
    dismiss(large, thread);
}

/* Cuts much closer than a period are one burst, as of the faults with which a stack grows. */
static bool are_related(const struct large_stacks *large, uint64_t apart_ns)
{
    return apart_ns > large->period_ns / 2 &&
           apart_ns < PERIODS_BETWEEN_RELATED_CUTS * large->period_ns;
}

static void note_cut(struct large_stacks *large, struct thread *thread, uint64_t time_ns)
{
    struct large_stack *state = thread->large_stack;
    if (!state) {
        state = thread->large_stack = xcalloc(1, sizeof *state);
        if (!large->may_stop)
            set_obstacle(state, OBSTACLE_OPTION);
    } else if (state->stopper) {
        dismiss_if_failed(large, thread);
    } else if (time_ns >= state->retry_ns && are_related(large, time_ns - state->last_cut_ns)) {
        set_obstacle(state, start_stopper(large, thread));
    }
    state->last_cut_ns = time_ns;
}

static void hold(struct large_stacks *large, struct thread *thread, const struct event *event,
                 struct sampled_stack stack)
{
    const struct capture *capture = &event->capture;
    struct large_stack *state = thread->large_stack;
    size_t size = stack.count * sizeof *stack.frames;
    stack.frames = memcpy(xmalloc(size), stack.frames, size);
    vector_push(&state->held,
                (struct held_sample){event->time_ns, capture->weight, capture->metric, stack});
    if (count_held(state, capture->metric) >
        MISSED_STOPS_BEFORE_FLUSH * (stopper_periods(state->stopper) + 1))
        log_held(large, thread,
                 proc_blocks_signal(thread->tid, STOPPER_SIGNAL) ? OBSTACLE_BLOCKED_NOW
                                                                 : OBSTACLE_NONE);
}

/* The kernel's work for a stop is backstay's doing, not the program's. Through all of it the
 * thread's own registers stay those of the stop. */
static bool is_overhead(const struct large_stack *state, const struct capture *capture)
{
    const struct registers *ours = &state->at_last_stop, *theirs = &capture->registers;
    bool is_same = ours->known && ours->pc == theirs->pc;
    for (unsigned i = 0; is_same && i < ARCH_WALKED_REGISTERS; i++)
        is_same = !(ours->known >> i & 1) || ours->value[i] == theirs->value[i];
    return is_same;
}

static void take_kernel_sample(struct large_stacks *large, struct thread *thread,
                               const struct event *event, struct sampled_stack stack)
{
    if (thread->large_stack && is_overhead(thread->large_stack, &event->capture)) {
        large->overhead_ns +=
            event->capture.metric == large->log->periods_metric ? large->period_ns : 0;
        return;
    }
    sampled_stack_explain_cut(&stack, BREAK_IN_KERNEL);
    log_capture(large, thread, event, &stack);
}

void large_stacks_take_sample(struct large_stacks *large, struct thread *thread,
                              const struct event *event, struct sampled_stack stack)
{
    if (event->capture.in_kernel) {
        take_kernel_sample(large, thread, event, stack);
        return;
    }
    if (!stopper_serves(&large->counters->all[event->capture.metric])) {
        sampled_stack_explain_cut(&stack, BREAK_EVENT_WITHOUT_STOPS);
        log_capture(large, thread, event, &stack);
        return;
    }
    if (stack.is_cut) {
        note_cut(large, thread, event->time_ns);
        sampled_stack_explain_cut(&stack, obstacles[thread->large_stack->obstacle].reason);
    }
    const struct stopper *stopper = thread->large_stack ? thread->large_stack->stopper : NULL;
    if (stopper && stopper_covers(stopper, event->time_ns))
        hold(large, thread, event, stack);
    else
        log_capture(large, thread, event, &stack);
}

void large_stacks_begin_stop(struct thread *thread, const struct registers *registers)
{
    if (thread->large_stack)
        thread->large_stack->at_last_stop = *registers;
}

bool large_stacks_awaits_stop(const struct thread *thread, uint16_t metric)
{
    return thread->large_stack && count_held(thread->large_stack, metric);
}

void large_stacks_take_stop(struct large_stacks *large, struct thread *thread,
                            const struct event *stop, const struct sampled_stack *stack)
{
    uint16_t metric = stop->capture.metric;
    sample_log_add(large->log, thread, stop->time_ns, stack, metric,
                   drop_held(thread->large_stack, metric));
    large->stop_count++;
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
