#include "record/live_memory.h"

#include "base/clock.h"
#include "linux/proc.h"
#include "record/stand_ins.h"
#include "target/goroutines.h"

/* In samples. A lone untouched page, as of a stack that has just grown, starts no holding. And
 * each start costs the few samples that showed the need, so each lasts longer than the one before.
 */
enum { BETWEEN_RELATED_NEEDS = 1000, LEAST_PATIENCE = 2000, MOST_PATIENCE = 64000 };

struct live_thread {
    struct hold_plan plan;
    struct stand_ins stand_ins;
    uint64_t filled_ns;     /* when its untouched pages were last mapped */
    uint64_t space_version; /* in which Go's runtime was last sought */

    /* The latest cut sample, until its hold comes. */
    uint64_t sample_ns;
    struct capture capture; /* without its stack */
    VECTOR(uint64_t) kernel_addresses;
    struct hold_miss miss;
    bool is_cut;
    enum ending if_not_held; /* for one that is not cut */
};

static struct live_thread *state_of(const struct live_memory *live, struct thread *thread)
{
    if (!thread->live) {
        thread->live = xmalloc(sizeof *thread->live);
        *thread->live = (struct live_thread){.stand_ins = {live->log, thread}};
    }
    return thread->live;
}

static void share_plan(const struct live_memory *live, pid_t tid, const struct hold_plan *plan)
{
    if (live->source->set_plan)
        live->source->set_plan(live->source->context, tid, plan);
}

static void set_holding(struct live_memory *live, bool is_holding)
{
    live->is_holding = is_holding;
    live->source->set_holding(live->source->context, is_holding);
}

static void note_need(struct live_memory *live, bool is_for_a_page)
{
    bool is_lone = !live->last_need || live->sample_count - live->last_need > BETWEEN_RELATED_NEEDS;
    live->last_need = live->sample_count;
    if ((is_lone && is_for_a_page) || live->is_holding || !live->source->set_holding)
        return;
    live->patience = MIN(MAX(2 * live->patience, LEAST_PATIENCE), MOST_PATIENCE);
    set_holding(live, true);
}

static void set_compiled(struct live_memory *live, pid_t pid, bool is_compiled)
{
    if (is_compiled)
        map_set(&live->compiled, pid, 0);
    else
        map_remove(&live->compiled, pid);
    if (!live->compiled.count)
        map_deinit(&live->compiled);
}

/* Holding starts before the first sample shows the need, or a short script would be over by then.
 */
static void share_runtimes(struct live_memory *live, pid_t pid,
                           const struct process_runtimes *runtimes)
{
    struct glimpse_plan plan;
    process_runtimes_plan(runtimes, &plan);
    set_compiled(live, pid, runtimes->all.count > plan.count);
    if (!live->source->set_glimpses)
        return;
    live->source->set_glimpses(live->source->context, pid, plan.count ? &plan : NULL);
    if (plan.count)
        note_need(live, false);
}

/* As for an interpreter, holding starts at once. */
static void follow_go(struct live_memory *live, struct thread *thread)
{
    const struct address_space *space = &thread->process->space;
    struct live_thread *state = state_of(live, thread);
    if (!live->source->set_plan || state->space_version == space->version)
        return;
    state->space_version = space->version;
    struct go_process go = go_find_runtime(space);
    if (go.text.start == state->plan.go.text.start)
        return;
    state->plan.go = go;
    share_plan(live, thread->tid, &state->plan);
    if (go.layout.is_known)
        note_need(live, false);
}

void live_memory_answer_go(struct live_memory *live, struct thread *thread,
                           const struct capture *capture)
{
    struct hold_plan *plan = &state_of(live, thread)->plan;
    if (!live->source->set_plan || !counters_allow_holds(live->counters, capture->metric))
        return;
    follow_go(live, thread);
    note_need(live, false);
    if (plan->go_clue == thread->go_clue)
        return;
    plan->go_clue = thread->go_clue;
    share_plan(live, thread->tid, plan);
}

void live_memory_follow_runtimes(struct live_memory *live, struct process *process)
{
    struct thread *first = tasks_find(&live->log->target->tasks, process->pid);
    if (first)
        follow_go(live, first);
    struct process_runtimes *runtimes = &process->runtimes;
    process_runtimes_update(runtimes, &process->space);
    if (runtimes->shared_version == runtimes->version)
        return;
    runtimes->shared_version = runtimes->version;
    share_runtimes(live, process->pid, runtimes);
}

/* Where no hold can be had, stacks through an interpreter stay native, and the profile says so. */
static void answer_interpreter(struct live_memory *live, struct thread *thread,
                               struct capture *capture, struct sampled_stack *stack)
{
    const char *obstacle = NULL;
    if (!live->may_hold)
        obstacle = "--no-stop is given";
    else if (!live->source->set_glimpses || !counters_allow_holds(live->counters, capture->metric))
        obstacle = "threads cannot be held for this event";
    else if (!live->hold_count && proc_probe(thread->tid, capture->stack.start) == PROC_DENIED)
        obstacle = "its memory may not be read; see 'backstay doctor'";
    if (!obstacle) {
        note_need(live, false);
        return;
    }
    namer_note(live->log->listener, "an interpreter's " LANGUAGE_MISSING_WORDS ", since %s",
               obstacle);
    capture->is_native_only = true;
    *stack = target_unwind(live->log->target, thread, capture);
}

static void learn_root(const struct live_memory *live, struct thread *thread,
                       const struct sampled_stack *stack)
{
    struct hold_plan *plan = &state_of(live, thread)->plan;
    bool has_root = !stack->ending || stack->ending == ENDING_NO_GLIMPSE;
    if (has_root && hold_plan_learn_root(plan, stack->last_sp))
        share_plan(live, thread->tid, plan);
}

static void learn_miss(const struct live_memory *live, struct thread *thread, struct hold_miss miss)
{
    hold_plan_learn_miss(&thread->live->plan, &miss);
    share_plan(live, thread->tid, &thread->live->plan);
}

/* For a miss that the plan was meant to prevent. */
static void learn_failure(const struct live_memory *live, struct thread *thread,
                          struct hold_miss miss)
{
    miss.mapping_start = proc_mapping_from(thread->tid, miss.address).start;
    thread->live->plan.failures++;
    learn_miss(live, thread, miss);
}

static struct hold_miss miss_of(const struct capture *capture, const struct sampled_stack *stack)
{
    return (struct hold_miss){capture->stack.start, stack->last_sp, capture->stack.missed};
}

/* Whether a walk that missed the address had lost its way. That cannot be told if the stack itself
 * has gone by now. */
static bool is_astray(pid_t tid, const struct hold_miss *miss)
{
    return proc_probe(tid, miss->address) == PROC_ABSENT &&
           proc_probe(tid, miss->sp) == PROC_READABLE;
}

/* A read gives them the kernel's page of zeros, which takes no memory. */
static void map_untouched_pages(struct thread *thread, const struct capture *capture)
{
    const struct memory *copy = &capture->stack;
    struct range mapping = proc_mapping_from(thread->tid, copy->missed);
    uint64_t start = MAX(copy->start + copy->size, mapping.start);
    uint64_t end = MIN(copy->start + capture->stack_room, mapping.end);
    if (start < end) {
        AUTO_FREE void *ignored = xmalloc(end - start);
        proc_read_memory(thread->tid, start, ignored, end - start);
    }
    thread->live->filled_ns = clock_now_ns();
}

/* Does what will help later samples, and says why this one has no more of its stack as yet. */
static enum ending answer_cut(struct live_memory *live, struct thread *thread,
                              const struct event *event, const struct sampled_stack *stack)
{
    const struct capture *capture = &event->capture;
    if (proc_probe(thread->tid, capture->stack.start) == PROC_DENIED)
        return ENDING_CANNOT_READ;
    bool is_mended = stack->would_fit && event->time_ns < thread->live->filled_ns;
    if (stack->would_fit && !is_mended && !capture->wakes_reader)
        map_untouched_pages(thread, capture);
    if (!live->may_hold)
        return stack->would_fit ? ENDING_EARLY_END : ENDING_NO_STOP;
    if (!counters_allow_holds(live->counters, capture->metric))
        return ENDING_EVENT_WITHOUT_HOLDS;
    learn_miss(live, thread, miss_of(capture, stack));
    if (!is_mended)
        note_need(live, stack->would_fit);
    return capture->wakes_reader ? ENDING_NOT_HELD : ENDING_BEFORE_HOLDS;
}

/* As when two clocks fire together. Only the last such sample wakes a reader in time. */
static bool is_simultaneous(const struct capture *earlier, const struct capture *capture)
{
    return earlier->metric != capture->metric && earlier->registers.pc == capture->registers.pc &&
           earlier->in_kernel == capture->in_kernel &&
           memcmp(earlier->registers.value, capture->registers.value,
                  sizeof capture->registers.value) == 0;
}

static void await_hold(struct live_thread *state, const struct event *event,
                       const struct sampled_stack *stack, struct hold_miss miss)
{
    const struct capture *capture = &event->capture;
    stand_ins_add(&state->stand_ins, event, stack, is_simultaneous(&state->capture, capture));
    state->sample_ns = event->time_ns;
    state->miss = miss;
    state->is_cut = stack->is_cut;
    state->if_not_held = stack->lacks_glimpse ? ENDING_NO_GLIMPSE : stack->ending;
    state->kernel_addresses.count = 0;
    for (size_t i = 0; i < capture->kernel_depth; i++)
        vector_push(&state->kernel_addresses, capture->kernel_addresses[i]);
    state->capture = *capture;
    state->capture.kernel_addresses = state->kernel_addresses.items;
}

void live_memory_take_sample(struct live_memory *live, struct thread *thread, struct event *event)
{
    struct capture *capture = &event->capture;
    if (++live->sample_count - live->last_need > live->patience && live->is_holding)
        set_holding(live, false);
    live_memory_follow_runtimes(live, thread->process);
    struct sampled_stack stack = target_unwind(live->log->target, thread, capture);
    struct hold_miss miss = miss_of(capture, &stack);
    if (stack.is_cut && is_astray(thread->tid, &miss)) {
        capture->is_all_there = true;
        stack = target_unwind(live->log->target, thread, capture);
        miss = miss_of(capture, &stack);
        stack.is_cut = stack.is_cut && !is_astray(thread->tid, &miss);
    }
    if (stack.lacks_glimpse)
        answer_interpreter(live, thread, capture, &stack);
    if (stack.ending == ENDING_NO_GOROUTINE)
        live_memory_answer_go(live, thread, capture);
    learn_root(live, thread, &stack);
    if (stack.is_cut)
        sampled_stack_explain_cut(&stack, answer_cut(live, thread, event, &stack));
    if (sampled_stack_needs_hold(&stack) && capture->wakes_reader)
        await_hold(thread->live, event, &stack, miss);
    else
        log_sample(live->log, thread, event->time_ns, &stack, capture->metric, capture->weight);
}

static void take_copy(struct live_memory *live, struct thread *thread, const struct hold *hold)
{
    struct live_thread *state = thread->live;
    struct capture capture = state->capture;
    capture.stack = hold->memory;
    capture.glimpse = hold->glimpse;
    struct sampled_stack stack = target_unwind(live->log->target, thread, &capture);
    struct hold_miss miss = {state->miss.sp, stack.last_sp, capture.stack.missed};
    learn_root(live, thread, &stack);
    if (stack.is_cut && !is_astray(thread->tid, &miss)) {
        stack.ending = ENDING_PAST_THE_COPY;
        learn_failure(live, thread, miss);
    }
    if (stack.lacks_glimpse) /* the reader had yet to learn of the interpreter */
        stand_ins_give_up(&state->stand_ins, ENDING_NO_GLIMPSE);
    else if (stack.ending == ENDING_NO_GOROUTINE) /* or to find the thread */
        stand_ins_give_up(&state->stand_ins, ENDING_NO_GOROUTINE);
    else
        live->hold_count += stand_ins_take_stack(&state->stand_ins, hold, &stack);
}

void live_memory_take_hold(struct live_memory *live, const struct event *event)
{
    struct thread *thread = tasks_find(&live->log->target->tasks, event->tid);
    const struct hold *hold = &event->hold;
    if (!thread)
        share_plan(live, event->tid, NULL); /* the reader took note of it after its end */
    if (!thread || !thread->live || thread->live->sample_ns != hold->sample_ns)
        return;
    if (hold->outcome == HOLD_VOUCHED) {
        take_copy(live, thread, hold);
    } else if (hold->outcome == HOLD_NEEDLESS && !thread->live->is_cut) {
        stand_ins_give_up(&thread->live->stand_ins, thread->live->if_not_held);
    } else if (hold->outcome == HOLD_NEEDLESS) {
        stand_ins_give_up(&thread->live->stand_ins, ENDING_PAST_THE_COPY);
        learn_failure(live, thread, thread->live->miss);
    } else {
        stand_ins_take_miss(&thread->live->stand_ins, hold);
    }
}

void live_memory_review(struct live_memory *live, uint64_t now_ns)
{
    VECTOR_EACH(thread, &live->log->target->tasks.threads)
        if ((*thread)->live)
            stand_ins_review(&(*thread)->live->stand_ins, now_ns);
}

void live_memory_flush(struct live_memory *live)
{
    VECTOR_EACH(thread, &live->log->target->tasks.threads)
        if ((*thread)->live)
            stand_ins_flush(&(*thread)->live->stand_ins);
}

void live_memory_forget(struct live_memory *live, struct thread *thread)
{
    share_plan(live, thread->tid, NULL);
    struct process *process = thread->process;
    bool is_last = LIST_FIRST(&process->threads) == thread && !LIST_NEXT(thread, siblings);
    if (is_last && thread->tid != process->pid)
        share_plan(live, process->pid, NULL); /* readers look at it for the other threads too */
    if (is_last && process->runtimes.shared_version)
        share_runtimes(live, process->pid, &(struct process_runtimes){0});
    if (!thread->live)
        return;
    stand_ins_deinit(&thread->live->stand_ins);
    vector_deinit(&thread->live->kernel_addresses);
    free(thread->live);
    thread->live = NULL;
}
