#include "sample/perf/sampler.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "sample/hold/holder.h"
#include "sample/perf/attach.h"
#include "sample/perf/record.h"

/* Past the first size the queue takes only notices. Past the second the rings are left to overflow,
 * and the kernel counts what is lost. */
enum { QUEUE_FOR_CAPTURES = 24 << 20, QUEUE_FOR_ALL = 32 << 20 };

/* Most programs that need holds do so at once, while the recorder is still busy with their
 * binaries. So holding starts on trial, for longer if there is more code to read. Each sample and
 * each switch costs the program a little meanwhile. */
enum { LEAST_TRIAL_SAMPLES = 8, MOST_TRIAL_SAMPLES = 64, CODE_PER_TRIAL_SAMPLE = 256 << 10 };
enum { SWITCHES_PER_TRIAL_SAMPLE = 8 };

static const uint64_t past_any_birth_ns = 10 * MILLISECOND;

struct sampler {
    pthread_t drainer;
    bool is_draining;
    int ready_fd, drain_fd; /* eventfds, which wake the recorder and the drainer */
    atomic_bool is_holding, is_closing;
    struct buffer delivering;
    struct holder holder;
    bool is_on_trial;
    uint64_t trial_samples, trial_switches, trial_code_size;
    uint64_t
        repeat_ns; /* when the events' last command is repeated, for threads being born; or 0 */

    pthread_mutex_t lock; /* for the perf events' rings, the queue and the count */
    struct perf_events events;
    struct buffer queue;
    uint64_t dropped;
};

/* Returns whether anything is queued. The caller holds the lock. */
static bool drain(struct sampler *sampler)
{
    sampler->dropped +=
        perf_rings_drain(&sampler->events.rings, &sampler->queue, QUEUE_FOR_CAPTURES);
    return sampler->queue.size;
}

/* Captures wait for a batch, since waking up costs more than unwinding. But the recorder learns
 * from them that stacks outgrow the copy, and until it does those are broken: so early in a
 * recording, when a batch would be a large part of it, they wait less. */
static uint64_t longest_wait_ns(uint64_t elapsed_ns)
{
    return MIN(2 * MILLISECOND + elapsed_ns / 32, 200 * MILLISECOND);
}

/* While threads are held, every sample wakes whoever sleeps on its ring. So those rings are left to
 * the readers, and the clock says when they should be due. */
static void await_records(const struct sampler *sampler, uint64_t elapsed_ns)
{
    const struct perf_rings *rings = &sampler->events.rings;
    bool is_holding = sampler->is_holding;
    AUTO_VECTOR(struct pollfd) watched = {0};
    vector_push(&watched, (struct pollfd){sampler->drain_fd, POLLIN});
    VECTOR_EACH(ring, &rings->all)
        if (ring->is_for_notices || !is_holding)
            vector_push(&watched, (struct pollfd){ring->fd, POLLIN});
    uint64_t batch_ns = rings->ring_size / rings->copy_size / 4 * sampler->events.plan.period_ns;
    struct timespec wait =
        clock_timespec(MIN(longest_wait_ns(elapsed_ns), is_holding ? batch_ns : UINT64_MAX));
    ppoll(watched.items, watched.count, &wait, NULL);
    if (watched.items[0].revents)
        eventfd_read(sampler->drain_fd, &(eventfd_t){0});
}

static void *keep_draining(void *context)
{
    struct sampler *sampler = context;
    for (uint64_t start_ns = clock_now_ns(); !sampler->is_closing;) {
        await_records(sampler, clock_now_ns() - start_ns);
        pthread_mutex_lock(&sampler->lock);
        bool is_ready = sampler->queue.size >= QUEUE_FOR_ALL || drain(sampler);
        pthread_mutex_unlock(&sampler->lock);
        if (is_ready)
            eventfd_write(sampler->ready_fd, 1);
    }
    return NULL;
}

static struct error *add_events(struct sampler *sampler, pid_t pid, const struct perf_plan *plan)
{
    if (scope_is_by_cpu(plan->scope))
        return perf_events_add_cpus(&sampler->events);
    if (plan->scope)
        return perf_attach(&sampler->events, &sampler->queue);
    if (!plan->only_threads)
        return perf_events_add(&sampler->events, pid);
    for (const pid_t *tid = plan->only_threads; *tid; tid++) {
        struct error *error = perf_events_add(&sampler->events, *tid);
        if (error && error->code != ESRCH)
            return error;
        error_free(error);
    }
    return NULL;
}

static struct error *start(struct sampler *sampler, pid_t pid, const struct perf_plan *plan)
{
    if (sampler->ready_fd < 0 || sampler->drain_fd < 0)
        return error_from_errno("eventfd failed");
    TRY(perf_events_init(&sampler->events, plan));
    holder_init(&sampler->holder);
    TRY(add_events(sampler, pid, plan));
    sampler->is_holding = sampler->is_on_trial = sampler->events.is_waking;
    if (sampler->is_holding)
        holder_start(&sampler->holder, &sampler->events, sampler->drain_fd);
    errno = pthread_create(&sampler->drainer, NULL, keep_draining, sampler);
    sampler->is_draining = !errno;
    return errno ? error_from_errno("cannot start a thread") : NULL;
}

static void close_source(void *context)
{
    struct sampler *sampler = context;
    holder_deinit(&sampler->holder);
    if (sampler->is_draining) {
        sampler->is_closing = true;
        eventfd_write(sampler->drain_fd, 1);
        pthread_join(sampler->drainer, NULL);
    }
    close_indirect(&sampler->ready_fd);
    close_indirect(&sampler->drain_fd);
    perf_events_deinit(&sampler->events);
    buffer_deinit(&sampler->queue);
    buffer_deinit(&sampler->delivering);
    free(sampler);
}

/* A reader runs only while every CPU reports its switches. */
static void set_holding(void *context, bool is_holding)
{
    struct sampler *sampler = context;
    sampler->is_on_trial = false;
    if (is_holding == sampler->is_holding)
        return;
    holder_stop(&sampler->holder);
    sampler->is_holding = is_holding;
    eventfd_write(sampler->drain_fd, 1);
    perf_events_set_waking(&sampler->events, is_holding);
    sampler->repeat_ns = clock_now_ns() + past_any_birth_ns;
    if (is_holding)
        holder_start(&sampler->holder, &sampler->events, sampler->drain_fd);
}

static void count_for_trial(struct sampler *sampler, const struct event *event,
                            struct perf_label label)
{
    sampler->trial_samples += event->kind == EVENT_CAPTURE && !label.is_evidence;
    sampler->trial_switches += event->kind == EVENT_SWITCH && label.is_evidence;
    if (event->kind == EVENT_MAPPING)
        sampler->trial_code_size += event->mapping.end - event->mapping.start;
    uint64_t most = MIN(LEAST_TRIAL_SAMPLES + sampler->trial_code_size / CODE_PER_TRIAL_SAMPLE,
                        MOST_TRIAL_SAMPLES);
    if (sampler->trial_samples > most || sampler->trial_switches > most * SWITCHES_PER_TRIAL_SAMPLE)
        set_holding(sampler, false);
}

static void pass_on(struct sampler *sampler, struct event *event, uint64_t id,
                    const struct event_handler *handler)
{
    struct perf_label label;
    if (!perf_events_label(&sampler->events, id, event, &label))
        return;
    holder_deliver(&sampler->holder, event->time_ns, handler);
    holder_observe(&sampler->holder, event, label);
    if (!label.is_evidence)
        handler->handle(handler->context, event);
    if (sampler->is_on_trial)
        count_for_trial(sampler, event, label);
}

static void tell_of_gaps(struct sampler *sampler, const struct event_handler *handler)
{
    struct event note = {
        EVENT_NOTE,
        .name =
            "threads started faster than backstay could attach to them, so some may be missing"};
    if (sampler->events.may_miss_threads)
        handler->handle(handler->context, &note);
    sampler->events.may_miss_threads = false;
}

static void deliver(void *context, const struct event_handler *handler)
{
    struct sampler *sampler = context;
    eventfd_read(sampler->ready_fd, &(eventfd_t){0});
    uint64_t horizon_ns = clock_now_ns();
    if (sampler->repeat_ns && horizon_ns >= sampler->repeat_ns) {
        perf_events_set_waking(&sampler->events, sampler->is_holding);
        sampler->repeat_ns = 0;
    }
    pthread_mutex_lock(&sampler->lock);
    drain(sampler);
    struct buffer batch = sampler->queue;
    sampler->queue = sampler->delivering;
    struct event event = {.kind = EVENT_DROPPED_CAPTURES, .lost_count = sampler->dropped};
    sampler->dropped = 0;
    pthread_mutex_unlock(&sampler->lock);

    holder_collect(&sampler->holder);
    tell_of_gaps(sampler, handler);
    if (event.lost_count)
        handler->handle(handler->context, &event);
    struct cursor records = cursor_over(batch.bytes, batch.size, HOST_IS_BIG_ENDIAN);
    for (uint64_t id; cursor_left(&records);)
        if (perf_record_read(&records, &event, &id))
            pass_on(sampler, &event, id, handler);
    holder_deliver(&sampler->holder, horizon_ns, handler);
    batch.size = 0;
    sampler->delivering = batch;
}

static struct source_counts count(void *sampler)
{
    return perf_events_count(&((struct sampler *)sampler)->events);
}

static void set_paused(void *context, bool is_paused)
{
    struct sampler *sampler = context;
    perf_events_enable(&sampler->events, !is_paused);
    sampler->repeat_ns = clock_now_ns() + past_any_birth_ns;
}

static void set_plan(void *sampler, pid_t tid, const struct hold_plan *plan)
{
    hold_exchange_set_plan(&((struct sampler *)sampler)->holder.exchange, tid, plan);
}

static void set_glimpses(void *sampler, pid_t pid, const struct glimpse_plan *plan)
{
    hold_exchange_set_glimpses(&((struct sampler *)sampler)->holder.exchange, pid, plan);
}

static void stop(void *sampler)
{
    set_paused(sampler, true);
}

struct error *perf_sampler_open(pid_t pid, const struct perf_plan *plan, struct source *source)
{
    struct sampler *sampler = xmalloc(sizeof *sampler);
    *sampler = (struct sampler){
        .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .drain_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    struct error *error = start(sampler, pid, plan);
    if (error) {
        close_source(sampler);
        return error;
    }
    *source = (struct source){
        .name = "perf",
        .sees_kernel = sampler->events.sees_kernel,
        .cuts_stacks = true,
        .samples_cpus = scope_is_by_cpu(plan->scope),
        .fd = sampler->ready_fd,
        .deliver = deliver,
        .count = count,
        .set_paused = set_paused,
        .set_holding = sampler->events.waking_count ? set_holding : NULL,
        .set_plan = sampler->events.waking_count ? set_plan : NULL,
        .set_glimpses = sampler->events.waking_count ? set_glimpses : NULL,
        .stop = stop,
        .close = close_source,
        .context = sampler,
    };
    return NULL;
}
