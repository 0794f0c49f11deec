#include "record/wall.h"

#include "arch/host.h"
#include "base/clock.h"
#include "base/hash.h"
#include "linux/system_call.h"

enum {
    /* A missed sleep is sampled by others of about its length; a longer one stays broken. */
    MOST_PERIODS_IN_A_SHORT_SLEEP = 16,
    MOST_PLACES = 256,        /* that a thread remembers having been found waiting in */
    MOST_PERIODS_LATE = 1024, /* a sample of a large stack waits for a hold */
};

/* Several times what a look takes, so that many busy threads do not keep a CPU busy with looks. */
static const uint64_t rest_per_look_ns = 100 * MICROSECOND;

enum activity {
    UNCOUNTED, /* until its next event */
    RUNNING,
    RUNNABLE,
    NEW, /* it has yet to run, so no sample says where it waits */
    ASLEEP,
    UNKNOWN, /* it has had no event since time began to count */
    AWAKE,   /* the same, but a look has found that it does not sleep */
};

struct wall_thread {
    enum activity activity;
    uint64_t since_ns, counted_ns;
    struct wall_stack found_at;
    uint64_t read_ns;                  /* as in a sleeper */
    struct registers switch_registers; /* with which it left its CPU, if the kernel may tell */
    struct map waiting_places;
    struct wall_spans spans;
};

static struct wall_thread *state_of(struct wall *wall, struct thread *thread)
{
    if (!thread->wall) {
        thread->wall = xcalloc(1, sizeof *thread->wall);
        thread->wall->spans = (struct wall_spans){&wall->metric, thread};
    }
    return thread->wall;
}

static void begin(struct wall_thread *state, enum activity activity, uint64_t time_ns)
{
    state->activity = activity;
    state->since_ns = state->counted_ns = time_ns;
    state->found_at.is_known = false;
}

/* The time up to then that has not been counted, and now is. */
static struct stretch take_stretch(struct wall_thread *state, enum stretch_kind kind,
                                   uint64_t end_ns)
{
    struct stretch stretch = {state->counted_ns, end_ns - state->counted_ns, kind};
    state->counted_ns = end_ns;
    return stretch;
}

/* Where the thread left its CPU, or 0 if that is not known. */
static uint32_t place_of(const struct wall_thread *state)
{
    const struct registers *registers = &state->switch_registers;
    if (!registers->known)
        return 0;
    return hash_number(hash_number(registers->pc) + registers->value[host_arch->sp]) >> 32;
}

static bool was_found(const struct wall_thread *state, uint64_t end_ns)
{
    return state->found_at.is_known && state->read_ns < end_ns;
}

/* The sleeps of a class have about one length and, as far as is known, one place. */
static void end_sleep(struct wall_thread *state, uint64_t end_ns)
{
    struct stretch sleep = take_stretch(state, STRETCH_SLEEP, end_ns);
    uint64_t length_ns = end_ns - state->since_ns;
    struct wall_stack stack = state->found_at;
    stack.is_known = was_found(state, end_ns);
    sleep.class = map_pair(place_of(state), 1 + __builtin_clzll(length_ns | 1));
    if (length_ns > MOST_PERIODS_IN_A_SHORT_SLEEP * state->spans.metric->period_ns)
        wall_spans_add_alone(&state->spans, sleep, stack);
    else if (stack.is_known)
        wall_spans_add_found(&state->spans, sleep, stack);
    else
        wall_spans_add(&state->spans, sleep);
}

/* A thread that yields, or wakes another, loses its CPU in one place, which samples seldom hit. So
 * they stand only for waits in places where none has been found. */
static void end_wait_for_cpu(struct wall_thread *state, uint64_t end_ns)
{
    struct stretch wait = take_stretch(state, STRETCH_WAIT, end_ns);
    uint64_t class = map_pair(place_of(state), UINT16_MAX);
    bool is_found = was_found(state, end_ns);
    if (is_found || map_get(&state->waiting_places, class) != MAP_ABSENT)
        wait.class = class;
    if (!is_found) {
        wall_spans_add(&state->spans, wait);
        return;
    }
    if (state->waiting_places.count == MOST_PLACES)
        map_deinit(&state->waiting_places);
    map_set(&state->waiting_places, class, 0);
    wall_spans_add_found(&state->spans, wait, state->found_at);
}

/* The thread was off its CPU up to this time. */
static void end_wait(struct wall_thread *state, uint64_t end_ns)
{
    if (end_ns <= state->counted_ns)
        return;
    if (state->activity == RUNNABLE || state->activity == AWAKE)
        end_wait_for_cpu(state, end_ns);
    else if (state->activity == NEW)
        wall_spans_add_alone(&state->spans, take_stretch(state, STRETCH_WAIT, end_ns),
                             (struct wall_stack){0});
    else if (state->activity == ASLEEP)
        end_sleep(state, end_ns);
}

/* The thread was on a CPU up to this time. */
static void count_run(struct wall_thread *state, uint64_t end_ns)
{
    if (state->activity != UNCOUNTED && end_ns > state->counted_ns)
        wall_spans_add(&state->spans, take_stretch(state, STRETCH_RUN, end_ns));
}

/* Logs all that has been counted, and the run that is going on. */
static void finish_spans(struct wall_thread *state, uint64_t end_ns)
{
    if (state->activity == RUNNING)
        count_run(state, end_ns);
    wall_spans_finish(&state->spans);
    map_deinit(&state->waiting_places);
}

static void take_sample(void *wall, struct thread *thread, struct profile_sample sample)
{
    struct wall_thread *state = state_of(wall, thread);
    if ((state->activity == UNKNOWN || state->activity == AWAKE) &&
        sample.time_ns > state->since_ns)
        state->activity = RUNNING;
    if (state->activity == RUNNING)
        count_run(state, sample.time_ns);
    wall_spans_take_sample(&state->spans, sample);
}

void wall_init(struct wall *wall, struct log *log, uint16_t metric, uint64_t period_ns,
               bool sees_kernel)
{
    *wall = (struct wall){{log, metric, period_ns, sees_kernel}};
    log->on_periods = take_sample;
    log->context = wall;
}

void wall_start(struct wall *wall, uint64_t now_ns)
{
    wall->next_look_ns = wall->heard_ns = now_ns;
    VECTOR_EACH(thread, &wall->metric.log->target->tasks.threads) {
        begin(state_of(wall, *thread), UNKNOWN, now_ns);
        (*thread)->wall->switch_registers.known = 0;
    }
}

void wall_stop(struct wall *wall, uint64_t until_ns)
{
    wall->next_look_ns = UINT64_MAX;
    VECTOR_EACH(thread, &wall->metric.log->target->tasks.threads) {
        struct wall_thread *state = state_of(wall, *thread);
        end_wait(state, until_ns);
        finish_spans(state, until_ns);
        begin(state, UNCOUNTED, until_ns);
    }
}

static void take_switch(struct wall *wall, struct thread *thread, const struct event *event)
{
    static const enum activity activities[] = {
        [SWITCH_IN] = RUNNING, [SWITCH_TO_WAIT] = RUNNABLE, [SWITCH_TO_SLEEP] = ASLEEP};
    struct wall_thread *state = thread->wall;
    wall->heard_ns = event->time_ns;
    if (event->direction == SWITCH_IN && state->activity == UNKNOWN)
        state->activity = ASLEEP;
    if (event->direction == SWITCH_IN) {
        end_wait(state, event->time_ns);
        state->switch_registers.known = 0;
    } else {
        count_run(state, event->time_ns);
    }
    begin(state, activities[event->direction], event->time_ns);
}

static void take_sign_of_running(struct wall_thread *state, uint64_t time_ns)
{
    count_run(state, time_ns);
    begin(state, RUNNING, time_ns);
}

/* The wait for a reader to give the CPU back is backstay's doing, and does not count. */
static void take_hold(struct wall_thread *state, const struct event *event)
{
    if (state->activity != RUNNABLE)
        return;
    end_wait(state, event->hold.began_ns);
    state->counted_ns = event->time_ns;
}

void wall_expect_event(struct wall *wall, const struct event *event)
{
    if (event->kind != EVENT_EXEC && event->kind != EVENT_RENAME)
        return;
    struct thread *thread = tasks_find(&wall->metric.log->target->tasks, event->tid);
    if (!thread || !thread->wall)
        return;
    if (event->kind == EVENT_EXEC)
        finish_spans(thread->wall, event->time_ns);
    else
        wall_spans_catch_up(&thread->wall->spans, 1);
}

void wall_take_event(struct wall *wall, const struct event *event)
{
    if (wall->next_look_ns == UINT64_MAX)
        return;
    /* Switches may be among what was lost. */
    if (event->kind == EVENT_LOST_CAPTURES) {
        wall_stop(wall, wall->heard_ns);
        wall_start(wall, event->time_ns);
        return;
    }
    struct thread *thread = tasks_find(&wall->metric.log->target->tasks, event->tid);
    if (!thread || event->time_ns < state_of(wall, thread)->since_ns)
        return;
    if (event->kind == EVENT_SWITCH)
        take_switch(wall, thread, event);
    else if (event->kind == EVENT_CAPTURE && wall_owns(wall, &event->capture))
        thread->wall->switch_registers = event->capture.kind == CAPTURE_NATIVE
                                             ? event->capture.registers
                                             : (struct registers){0};
    else if (event->kind == EVENT_HOLD)
        take_hold(thread->wall, event);
    else if (event->kind == EVENT_FORK)
        begin(thread->wall, NEW, event->time_ns);
    else if (event->kind == EVENT_EXEC ||
             (event->kind == EVENT_CAPTURE && !event->capture.in_kernel))
        take_sign_of_running(thread->wall, event->time_ns);
}

/* The caller frees it. */
static char *label_of(const struct sleeper *sleeper)
{
    if (sleeper->is_stopped || sleeper->wait.call.number == NO_SYSTEM_CALL)
        return xformat("[%s]", sleeper->state);
    AUTO_FREE char *call = system_call_name(host_arch, sleeper->wait.call.number);
    return xformat("[%s in %s]", sleeper->state, call);
}

void wall_take_look(struct wall *wall, struct thread *thread, const struct sleeper *sleeper)
{
    bool is_runnable = thread->wall->activity == RUNNABLE;
    AUTO_FREE char *label = is_runnable ? xstrdup(WALL_WAITING_STATE) : label_of(sleeper);
    thread->wall->activity = is_runnable ? RUNNABLE : ASLEEP;
    thread->wall->found_at =
        wall_stack_under(&wall->metric, log_place(wall->metric.log, &sleeper->stack), label);
    thread->wall->read_ns = sleeper->read_ns;
}

static void look_at(struct wall *wall, struct thread *thread)
{
    struct wall_thread *state = thread->wall;
    struct sleeper sleeper;
    if (sleeper_read(&sleeper, wall->metric.log->target, thread, &state->switch_registers))
        wall_take_look(wall, thread, &sleeper);
    else if (state->activity == UNKNOWN)
        state->activity = AWAKE;
}

/* /proc tells nothing of a thread that waits for a CPU, but the registers at its switch do. */
static void look_at_runnable(struct wall *wall, struct thread *thread)
{
    struct target *target = wall->metric.log->target;
    struct capture capture = {CAPTURE_NATIVE, thread->wall->switch_registers};
    struct system_window window;
    struct sleeper found = {.stack.ending = ENDING_SLEEPER_UNREADABLE};
    capture.stack = system_window_init(&window, target->images.system, thread->tid);
    if (capture.stack.move(&capture.stack, capture.registers.value[host_arch->sp], 1))
        found.stack = target_unwind(target, thread, &capture);
    found.read_ns = window.read_ns;
    if (found.stack.ending == ENDING_WHOLE)
        wall_take_look(wall, thread, &found);
    else
        thread->wall->switch_registers.known = 0;
}

/* The interval varies, so that looks do not keep in step with the program. */
uint64_t wall_look(struct wall *wall)
{
    if (clock_now_ns() < wall->next_look_ns)
        return wall->next_look_ns;
    size_t look_count = 0;
    VECTOR_EACH(thread, &wall->metric.log->target->tasks.threads) {
        const struct wall_thread *state = (*thread)->wall;
        if (!state || state->found_at.is_known)
            continue;
        if (state->activity == ASLEEP || state->activity == UNKNOWN)
            look_at(wall, *thread);
        else if (state->activity == RUNNABLE && state->switch_registers.known)
            look_at_runnable(wall, *thread);
        else
            continue;
        look_count++;
    }
    uint64_t now_ns = clock_now_ns();
    uint64_t rest_ns =
        wall->metric.period_ns / 2 + (hash_number(now_ns) >> 32) % wall->metric.period_ns;
    wall->next_look_ns = now_ns + MAX(rest_ns, look_count * rest_per_look_ns);
    return wall->next_look_ns;
}

void wall_catch_up(struct wall *wall, uint64_t until_ns)
{
    VECTOR_EACH(thread, &wall->metric.log->target->tasks.threads) {
        struct wall_thread *state = (*thread)->wall;
        if (!state)
            continue;
        if (state->activity == RUNNING)
            count_run(state, until_ns);
        if (state->activity == ASLEEP && was_found(state, until_ns) && state->counted_ns < until_ns)
            wall_spans_add_alone(&state->spans, take_stretch(state, STRETCH_SLEEP, until_ns),
                                 state->found_at);
        wall_spans_catch_up(&state->spans, MOST_PERIODS_LATE);
    }
}

void wall_forget(struct thread *thread, uint64_t end_ns)
{
    if (!thread->wall)
        return;
    finish_spans(thread->wall, end_ns);
    free(thread->wall);
    thread->wall = NULL;
}
