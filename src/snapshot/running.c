#include "snapshot/running.h"

#include "base/clock.h"
#include "linux/proc.h"
#include "sample/perf/event.h"
#include "sample/perf/sampler.h"
#include "target/goroutines.h"

static const uint64_t period_ns = 500 * MICROSECOND;

struct running_thread {
    struct sampled_stack stack; /* with arrays of its own; no frames until it has a sample */
    struct hold_plan plan;
    struct capture capture; /* the latest, without its stack */
    uint64_t capture_ns;
};

struct error *running_init(struct running *running, struct target *target, const pid_t *tids)
{
    TRY(perf_check_access());
    struct perf_plan plan = {&counters_default,  period_ns,        PERF_START_ON_REQUEST,
                             .is_running = true, .may_hold = true, .only_threads = tids};
    struct source source;
    TRY(perf_sampler_open(0, &plan, &source));
    *running = (struct running){target, source};
    for (const pid_t *tid = tids; *tid; tid++)
        (void)id_map_intern(&running->threads, *tid, (struct running_thread){0});
    running->source.set_paused(running->source.context, false);
    return NULL;
}

static void forget_stack(struct running_thread *state)
{
    free((void *)state->stack.frames);
    free((void *)state->stack.places);
}

void running_deinit(struct running *running)
{
    source_close(&running->source);
    VECTOR_EACH(state, &running->threads)
        forget_stack(state);
    id_map_deinit(&running->threads);
    *running = (struct running){0};
}

static void ask_for_glimpses(const struct running *running, const struct process *process)
{
    struct glimpse_plan plan;
    process_runtimes_plan(&process->runtimes, &plan);
    running->source.set_glimpses(running->source.context, process->pid, &plan);
    running->source.set_holding(running->source.context, true);
}

static void unwind(struct running *running, struct thread *thread, struct running_thread *state,
                   struct memory memory, struct glimpse_bytes glimpse)
{
    struct capture capture = state->capture;
    capture.stack = memory;
    capture.glimpse = glimpse;
    struct sampled_stack stack = target_unwind(running->target, thread, &capture);
    forget_stack(state);
    state->stack = stack;
    state->stack.frames = xcopy(stack.frames, stack.count * sizeof *stack.frames);
    state->stack.places = xcopy(stack.places, stack.count * sizeof *stack.places);
    if (stack.lacks_glimpse)
        ask_for_glimpses(running, thread->process);
    uint64_t missed = capture.stack.missed;
    if (stack.is_cut) {
        hold_plan_learn_miss(&state->plan,
                             &(struct hold_miss){state->capture.stack.start, stack.last_sp, missed,
                                                 proc_mapping_from(thread->tid, missed).start});
    } else if (stack.ending == ENDING_NO_GOROUTINE) {
        state->plan.go = go_find_runtime(&thread->process->space);
        state->plan.go_clue = thread->go_clue;
    } else {
        return;
    }
    running->source.set_plan(running->source.context, thread->tid, &state->plan);
    running->source.set_holding(running->source.context, true);
}

static void take_event(void *context, struct event *event)
{
    struct running *running = context;
    struct running_thread *state = id_map_find(&running->threads, event->tid);
    tasks_take_notice(&running->target->tasks, event);
    struct thread *thread = tasks_find(&running->target->tasks, event->tid);
    if (!state || !thread || (state->stack.count && !running_can_improve(&state->stack)))
        return;
    if (event->kind == EVENT_CAPTURE && event->time_ns >= running->since_ns) {
        state->capture = event->capture;
        state->capture.kernel_depth = 0;
        state->capture.if_cut = ENDING_NOT_HELD;
        state->capture_ns = event->time_ns;
        unwind(running, thread, state, event->capture.stack, event->capture.glimpse);
    } else if (event->kind == EVENT_HOLD && event->hold.outcome == HOLD_VOUCHED &&
               event->hold.sample_ns == state->capture_ns &&
               state->capture_ns >= running->since_ns) {
        unwind(running, thread, state, event->hold.memory, event->hold.glimpse);
    }
}

void running_take_samples(struct running *running)
{
    struct timespec pause = clock_timespec(2 * period_ns);
    nanosleep(&pause, NULL);
    if (running->source.deliver)
        running->source.deliver(running->source.context,
                                &(struct event_handler){take_event, running});
}

const struct sampled_stack *running_stack(const struct running *running, pid_t tid)
{
    const struct running_thread *state = id_map_find(&running->threads, tid);
    return state && state->stack.count ? &state->stack : NULL;
}
