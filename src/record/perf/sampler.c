#include "record/perf/sampler.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "record/perf/attach.h"
#include "record/perf/record.h"

/* Past the first size the queue takes only notices. Past the second the rings are left to overflow,
 * and the kernel counts what is lost. */
enum { QUEUE_FOR_CAPTURES = 24 << 20, QUEUE_FOR_ALL = 32 << 20 };

struct sampler {
    pthread_t drainer;
    bool is_draining;
    int ready_fd, quit_fd;
    struct buffer delivering;

    pthread_mutex_t lock; /* for the feeds' rings, the queue and the count */
    struct perf_feeds feeds;
    struct buffer queue;
    uint64_t dropped;
};

/* Returns whether anything is queued. The caller holds the lock. */
static bool drain(struct sampler *sampler)
{
    sampler->dropped +=
        perf_rings_drain(&sampler->feeds.rings, &sampler->queue, QUEUE_FOR_CAPTURES);
    return sampler->queue.size;
}

/* Captures wait for a batch, since waking up costs more than unwinding. But the recorder learns
 * from them that stacks outgrow the copy, and until it does those are broken: so early in a
 * recording, when a batch would be a large part of it, they wait less. */
static struct timespec longest_wait(uint64_t elapsed_ns)
{
    return clock_timespec(MIN(2 * MILLISECOND + elapsed_ns / 32, 200 * MILLISECOND));
}

static void *keep_draining(void *context)
{
    struct sampler *sampler = context;
    AUTO_VECTOR(struct pollfd) watched = {0};
    vector_push(&watched, (struct pollfd){sampler->quit_fd, POLLIN});
    VECTOR_EACH(ring, &sampler->feeds.rings.all)
        vector_push(&watched, (struct pollfd){ring->fd, POLLIN});

    for (uint64_t start_ns = clock_now_ns(); !watched.items[0].revents;) {
        struct timespec wait = longest_wait(clock_now_ns() - start_ns);
        ppoll(watched.items, watched.count, &wait, NULL);
        pthread_mutex_lock(&sampler->lock);
        bool is_ready = sampler->queue.size >= QUEUE_FOR_ALL || drain(sampler);
        pthread_mutex_unlock(&sampler->lock);
        if (is_ready)
            eventfd_write(sampler->ready_fd, 1);
    }
    return NULL;
}

static struct error *start(struct sampler *sampler, pid_t pid, const struct perf_plan *plan)
{
    if (sampler->ready_fd < 0 || sampler->quit_fd < 0)
        return error_from_errno("eventfd failed");
    TRY(perf_feeds_init(&sampler->feeds, plan));
    TRY(plan->is_running ? perf_attach(&sampler->feeds, pid, &sampler->queue)
                         : perf_feeds_add(&sampler->feeds, pid));
    errno = pthread_create(&sampler->drainer, NULL, keep_draining, sampler);
    sampler->is_draining = !errno;
    return errno ? error_from_errno("cannot start a thread") : NULL;
}

struct error *sampler_open(pid_t pid, const struct perf_plan *plan, struct sampler **opened)
{
    struct sampler *sampler = xmalloc(sizeof *sampler);
    *sampler = (struct sampler){
        .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .quit_fd = eventfd(0, EFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    struct error *error = start(sampler, pid, plan);
    if (error)
        sampler_close(sampler);
    else
        *opened = sampler;
    return error;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->is_draining) {
        eventfd_write(sampler->quit_fd, 1);
        pthread_join(sampler->drainer, NULL);
    }
    close_indirect(&sampler->ready_fd);
    close_indirect(&sampler->quit_fd);
    perf_feeds_deinit(&sampler->feeds);
    buffer_deinit(&sampler->queue);
    buffer_deinit(&sampler->delivering);
    free(sampler);
}

const struct perf_feeds *sampler_feeds(const struct sampler *sampler)
{
    return &sampler->feeds;
}

void sampler_deliver(struct sampler *sampler, const struct event_handler *handler)
{
    eventfd_read(sampler->ready_fd, &(eventfd_t){0});
    pthread_mutex_lock(&sampler->lock);
    drain(sampler);
    struct buffer batch = sampler->queue;
    sampler->queue = sampler->delivering;
    struct event event = {.kind = EVENT_DROPPED_CAPTURES, .lost_count = sampler->dropped};
    sampler->dropped = 0;
    pthread_mutex_unlock(&sampler->lock);

    if (event.lost_count)
        handler->handle(handler->context, &event);
    struct cursor records = cursor_over(batch.bytes, batch.size, HOST_IS_BIG_ENDIAN);
    for (uint64_t id; cursor_left(&records);)
        if (perf_record_read(&records, &event, &id) &&
            perf_feeds_label(&sampler->feeds, id, &event))
            handler->handle(handler->context, &event);
    batch.size = 0;
    sampler->delivering = batch;
}

static void deliver(void *sampler, const struct event_handler *handler)
{
    sampler_deliver(sampler, handler);
}

static struct source_counts count(void *sampler)
{
    return perf_feeds_count(sampler_feeds(sampler));
}

static void set_paused(void *sampler, bool is_paused)
{
    perf_feeds_enable(sampler_feeds(sampler), !is_paused);
}

static void stop(void *sampler)
{
    set_paused(sampler, true);
}

static void close_source(void *sampler)
{
    sampler_close(sampler);
}

struct source sampler_source(struct sampler *sampler)
{
    return (struct source){
        .name = "perf",
        .sees_kernel = sampler->feeds.sees_kernel,
        .cuts_stacks = true,
        .fd = sampler->ready_fd,
        .deliver = deliver,
        .count = count,
        .set_paused = set_paused,
        .stop = stop,
        .close = close_source,
        .context = sampler,
    };
}
