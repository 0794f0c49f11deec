#include "record/wall.h"

#include "arch/host.h"
#include "base/clock.h"
#include "base/hash.h"
#include "linux/system_call.h"

enum {
    /* A missed sleep is sampled by others of about its length; a longer one stays broken. */
    MOST_PERIODS_IN_A_SHORT_SLEEP = 16,
    SPANS_IN_A_TIMELINE = 100, /* long sleeps are cut up, so that a range of time gets its part */
    MOST_CLASSES = 1024, /* of a thread's short sleeps, before they are logged and start anew */
};

/* Several times what a look takes, so that many busy threads do not keep a CPU busy with looks. */
static const uint64_t rest_per_look_ns = 100 * MICROSECOND;

enum activity {
    UNCOUNTED, /* until its next event */
    RUNNING,
    RUNNABLE,
    ASLEEP,
    UNKNOWN, /* it has had no event since time began to count */
};

/* Where time is logged. */
struct bucket {
    uint32_t node;
    uint16_t ending;
    bool is_known;
};

/* Time that waits for a stack. */
struct pending {
    uint64_t ns;
    struct bucket last; /* the stack that it last went to */
};

struct wall_thread {
    enum activity activity;
    uint64_t since_ns, logged_ns;
    uint64_t spans_end_ns; /* of its samples in the profile */
    struct bucket asleep_at;
    uint64_t read_ns;     /* as in a sleeper */
    int64_t unsampled_ns; /* its time on a CPU, less that of its samples */
    struct pending runnable;
    /* A look finds a short sleep with a chance that grows with its length. So those that are found
     * are a fair sample of the time of their class. */
    VECTOR(struct pending) missed;
    struct map classes;                /* positions in `missed` */
    struct registers switch_registers; /* with which it left its CPU, if the kernel may tell */
};

static const char runnable_state[] = "[waiting for a CPU]";

/* The stack of a sample, with the state as its innermost frame. */
static struct bucket bucket_under(struct wall *wall, struct profile_sample stack, const char *state)
{
    uint32_t frame = log_label(wall->log, LABEL_STATE, state);
    return (struct bucket){profile_write_node(wall->log->writer, stack.node, frame), stack.ending,
                           true};
}

static struct bucket stackless_bucket(struct wall *wall, enum ending ending, const char *state)
{
    struct sampled_stack nothing = {.ending = ending};
    return bucket_under(wall, log_place(wall->log, &nothing), state);
}

static struct bucket unseen_bucket(struct wall *wall, const char *state)
{
    return stackless_bucket(wall, ENDING_WAIT_NOT_SEEN, state);
}

/* A thread's samples are spans that do not overlap, so time that is logged late moves the next
 * ones.
 */
static void log_time(struct wall *wall, struct thread *thread, struct bucket bucket,
                     uint64_t end_ns, uint64_t ns)
{
    uint64_t *at_ns = &thread->wall->spans_end_ns,
             age_ns = end_ns - MIN(wall->log->start_ns, end_ns);
    uint64_t longest_ns =
        MAX(MOST_PERIODS_IN_A_SHORT_SLEEP * wall->period_ns, age_ns / SPANS_IN_A_TIMELINE);
    *at_ns = MAX(*at_ns, end_ns - ns);
    for (uint64_t span_ns; (span_ns = MIN(ns, longest_ns)); ns -= span_ns, *at_ns += span_ns)
        log_put(
            wall->log, thread,
            (struct profile_sample){*at_ns, span_ns, bucket.node, 0, wall->metric, bucket.ending});
}

static void log_pending(struct wall *wall, struct thread *thread, struct pending *pending,
                        const char *state, uint64_t now_ns)
{
    if (!pending->ns)
        return;
    log_time(wall, thread, pending->last.is_known ? pending->last : unseen_bucket(wall, state),
             now_ns, pending->ns);
    pending->ns = 0;
}

static struct wall_thread *state_of(struct thread *thread)
{
    if (!thread->wall)
        thread->wall = xcalloc(1, sizeof *thread->wall);
    return thread->wall;
}

/* A thread is put off its CPU wherever it runs, so its next sample is a fair one of that too. */
static void take_running_time(void *context, struct thread *thread, struct profile_sample sample)
{
    struct wall *wall = context;
    struct bucket bucket = {sample.node, sample.ending};
    struct pending *runnable = &state_of(thread)->runnable;
    log_time(wall, thread, bucket, sample.time_ns, sample.weight * wall->period_ns);
    thread->wall->unsampled_ns -= sample.weight * wall->period_ns;
    if (runnable->ns)
        runnable->last = bucket_under(wall, sample, runnable_state);
    log_pending(wall, thread, runnable, runnable_state, sample.time_ns);
}

void wall_init(struct wall *wall, struct log *log, uint16_t metric, uint64_t period_ns,
               bool sees_kernel)
{
    *wall = (struct wall){log, metric, period_ns, sees_kernel};
    log->on_periods = take_running_time;
    log->context = wall;
}

static void begin(struct wall_thread *state, enum activity activity, uint64_t time_ns)
{
    state->activity = activity;
    state->since_ns = state->logged_ns = time_ns;
    state->asleep_at.is_known = false;
}

static void log_missed(struct wall *wall, struct thread *thread, uint64_t now_ns)
{
    VECTOR_EACH(pending, &thread->wall->missed)
        log_pending(wall, thread, pending, "[sleeping]", now_ns);
}

/* The sleeps of a class have about one length and, as far as is known, one place. */
static struct pending *class_of(struct wall_thread *state, uint64_t length_ns)
{
    const struct registers *switch_registers = &state->switch_registers;
    uint32_t place = switch_registers->known
                         ? hash_number(hash_number(switch_registers->pc) +
                                       switch_registers->value[host_arch->sp]) >>
                               32
                         : 0;
    uint32_t position =
        vector_intern(&state->missed, &state->classes,
                      map_pair(place, __builtin_clzll(length_ns | 1)), (struct pending){0});
    return &state->missed.items[position];
}

static void forget_classes(struct wall_thread *state)
{
    vector_deinit(&state->missed);
    map_deinit(&state->classes);
}

static void end_sleep(struct wall *wall, struct thread *thread, uint64_t end_ns)
{
    struct wall_thread *state = thread->wall;
    uint64_t length_ns = end_ns - state->since_ns, ns = end_ns - state->logged_ns;
    bool was_seen = state->asleep_at.is_known && state->read_ns < end_ns;
    if (length_ns > MOST_PERIODS_IN_A_SHORT_SLEEP * wall->period_ns) {
        log_time(wall, thread, was_seen ? state->asleep_at : unseen_bucket(wall, "[sleeping]"),
                 end_ns, ns);
        return;
    }
    if (state->missed.count == MOST_CLASSES) {
        log_missed(wall, thread, end_ns);
        forget_classes(state);
    }
    struct pending *missed = class_of(state, length_ns);
    missed->ns += ns;
    if (was_seen) {
        missed->last = state->asleep_at;
        log_pending(wall, thread, missed, NULL, end_ns);
    }
}

/* The thread was off its CPU up to this time. */
static void end_wait(struct wall *wall, struct thread *thread, uint64_t end_ns)
{
    struct wall_thread *state = thread->wall;
    if (end_ns <= state->logged_ns)
        return;
    if (state->activity == RUNNABLE)
        state->runnable.ns += end_ns - state->logged_ns;
    else if (state->activity == ASLEEP)
        end_sleep(wall, thread, end_ns);
}

/* The thread was on a CPU up to this time. */
static void count_run(struct wall_thread *state, uint64_t end_ns)
{
    if (state->activity == UNCOUNTED || end_ns <= state->logged_ns)
        return;
    state->unsampled_ns += end_ns - state->logged_ns;
    state->logged_ns = end_ns;
}

/* Left out, time in the kernel would make the waits look larger than they are. One period stays
 * open, since its sample may be yet to come. */
static void log_unsampled(struct wall *wall, struct thread *thread, uint64_t now_ns)
{
    struct wall_thread *state = thread->wall;
    if (state->activity == RUNNING)
        count_run(state, now_ns);
    int64_t ns = state->unsampled_ns - (int64_t)wall->period_ns;
    if (wall->sees_kernel || ns <= 0)
        return;
    log_time(wall, thread, stackless_bucket(wall, ENDING_RUN_NOT_SAMPLED, "[running]"), now_ns, ns);
    state->unsampled_ns -= ns;
}

static void log_all_pending(struct wall *wall, struct thread *thread, uint64_t now_ns)
{
    log_unsampled(wall, thread, now_ns);
    log_pending(wall, thread, &thread->wall->runnable, runnable_state, now_ns);
    log_missed(wall, thread, now_ns);
}

void wall_start(struct wall *wall, uint64_t now_ns)
{
    wall->next_look_ns = wall->heard_ns = now_ns;
    VECTOR_EACH(thread, &wall->log->target->tasks.threads) {
        begin(state_of(*thread), UNKNOWN, now_ns);
        (*thread)->wall->switch_registers.known = 0;
    }
}

void wall_stop(struct wall *wall, uint64_t until_ns)
{
    wall->next_look_ns = UINT64_MAX;
    VECTOR_EACH(thread, &wall->log->target->tasks.threads) {
        struct wall_thread *state = state_of(*thread);
        end_wait(wall, *thread, until_ns);
        log_all_pending(wall, *thread, until_ns);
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
        end_wait(wall, thread, event->time_ns);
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
    if (state->activity == RUNNABLE)
        state->logged_ns += event->time_ns - MAX(event->hold.began_ns, state->logged_ns);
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
    struct thread *thread = tasks_find(&wall->log->target->tasks, event->tid);
    if (!thread || event->time_ns < state_of(thread)->since_ns)
        return;
    if (event->kind == EVENT_SWITCH)
        take_switch(wall, thread, event);
    else if (event->kind == EVENT_CAPTURE && wall_owns(wall, &event->capture))
        thread->wall->switch_registers = event->capture.registers;
    else if (event->kind == EVENT_HOLD)
        take_hold(thread->wall, event);
    else if (event->kind == EVENT_FORK)
        begin(thread->wall, RUNNABLE, event->time_ns);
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
    AUTO_FREE char *label = label_of(sleeper);
    thread->wall->activity = ASLEEP;
    thread->wall->asleep_at = bucket_under(wall, log_place(wall->log, &sleeper->stack), label);
    thread->wall->read_ns = sleeper->read_ns;
}

static void look_at(struct wall *wall, struct thread *thread)
{
    struct wall_thread *state = thread->wall;
    struct sleeper sleeper;
    if (sleeper_read(&sleeper, wall->log->target, thread, &state->switch_registers))
        wall_take_look(wall, thread, &sleeper);
    else if (state->activity == UNKNOWN)
        state->activity = RUNNABLE; /* if it is on a CPU, its next event will say so */
}

/* The interval varies, so that looks do not keep in step with the program. */
uint64_t wall_look(struct wall *wall)
{
    if (clock_now_ns() < wall->next_look_ns)
        return wall->next_look_ns;
    size_t look_count = 0;
    VECTOR_EACH(thread, &wall->log->target->tasks.threads) {
        const struct wall_thread *state = (*thread)->wall;
        if (state && !state->asleep_at.is_known &&
            (state->activity == ASLEEP || state->activity == UNKNOWN)) {
            look_at(wall, *thread);
            look_count++;
        }
    }
    uint64_t now_ns = clock_now_ns();
    uint64_t rest_ns = wall->period_ns / 2 + (hash_number(now_ns) >> 32) % wall->period_ns;
    wall->next_look_ns = now_ns + MAX(rest_ns, look_count * rest_per_look_ns);
    return wall->next_look_ns;
}

void wall_catch_up(struct wall *wall, uint64_t until_ns)
{
    VECTOR_EACH(thread, &wall->log->target->tasks.threads) {
        struct wall_thread *state = (*thread)->wall;
        if (!state)
            continue;
        log_unsampled(wall, *thread, until_ns);
        if (state->asleep_at.is_known && state->read_ns < until_ns) {
            log_time(wall, *thread, state->asleep_at, until_ns, until_ns - state->logged_ns);
            state->logged_ns = until_ns;
        }
    }
}

void wall_forget(struct wall *wall, struct thread *thread, uint64_t end_ns)
{
    if (!thread->wall)
        return;
    log_all_pending(wall, thread, MAX(end_ns, thread->wall->logged_ns));
    forget_classes(thread->wall);
    free(thread->wall);
    thread->wall = NULL;
}
