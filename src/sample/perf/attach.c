#include "sample/perf/attach.h"

#include <errno.h>

#include "base/clock.h"
#include "linux/proc.h"
#include "sample/perf/record.h"

/* A listing of threads can skip one while another ends, so one quiet round is not enough. */
enum { QUIET_ROUNDS = 2 };

/* Listing the processes takes far longer than a round, which must keep up with new threads. */
enum { ROUNDS_PER_LISTING = 32 };

static const uint64_t pause_ns = MILLISECOND, longest_settling_ns = 500 * MILLISECOND;
static const uint64_t longest_chase_ns = 3 * SECOND; /* while threads without events turn up */

/* Far more CPU time than it takes to start a thread. */
static const uint64_t past_any_clone_ns = 20 * MILLISECOND;

enum coverage {
    COVERED,   /* it has all perf events, and so will any thread that it starts */
    UNSETTLED, /* it has them, but may have begun to start a thread before it did */
};

struct newcomer {
    pid_t pid, tid;
    uint64_t cpu_ns; /* when it got its perf events */
};

struct attachment {
    struct perf_events *events;
    struct buffer *queue;
    size_t queue_read;
    pid_t *pids;
    struct map coverage; /* by tid */
    VECTOR(struct newcomer) unsettled;
    VECTOR(pid_t) settling; /* covered, once the threads that they started so far are dealt with */
    VECTOR(int) probes;
    size_t given_count;
};

static void attachment_deinit(struct attachment *attachment)
{
    VECTOR_EACH(probe, &attachment->probes)
        close(*probe);
    vector_deinit(&attachment->probes);
    vector_deinit(&attachment->settling);
    vector_deinit(&attachment->unsettled);
    map_deinit(&attachment->coverage);
    free(attachment->pids);
}

/* A probe reports each thread that runs with it. It is opened after the perf events, so a thread
 * that inherited it has inherited those. Without one, threads only get more perf events than they
 * need. */
static void add_probes(struct attachment *attachment, pid_t tid)
{
    struct perf_event_attr attr = perf_switch_event();
    attr.inherit = true;
    attr.disabled = false;
    VECTOR_EACH(ring, &attachment->events->rings.all) {
        int fd = ring->is_for_notices ? -1 : perf_event_open(&attr, tid, ring->cpu);
        if (fd >= 0) {
            vector_push(&attachment->probes, fd);
            perf_ring_connect(ring, fd);
        }
    }
}

static void read_proofs(struct attachment *attachment)
{
    struct buffer *queue = attachment->queue;
    perf_rings_drain(&attachment->events->rings, queue, SIZE_MAX);
    if (queue->size == attachment->queue_read)
        return;
    struct cursor records = cursor_over(queue->bytes + attachment->queue_read,
                                        queue->size - attachment->queue_read, HOST_IS_BIG_ENDIAN);
    attachment->queue_read = queue->size;
    struct event event;
    for (uint64_t id; cursor_left(&records);)
        if (perf_record_read(&records, &event, &id) &&
            (event.kind == EVENT_SWITCH ||
             (event.kind == EVENT_FORK &&
              map_get(&attachment->coverage, event.parent_tid) == COVERED)))
            map_intern(&attachment->coverage, event.tid, COVERED);
}

static struct error *give_events(struct attachment *attachment, pid_t pid, pid_t tid)
{
    struct error *error = perf_events_add(attachment->events, tid);
    if (error && error->code != ESRCH && error->code != EACCES && error->code != EPERM)
        return error;
    map_set(&attachment->coverage, tid, UNSETTLED);
    struct proc_task task;
    if (!error) {
        add_probes(attachment, tid);
        attachment->given_count++;
    }
    if (!error && proc_read_task(pid, tid, &task))
        vector_push(&attachment->unsettled,
                    (struct newcomer){pid, tid, task.user_ns + task.kernel_ns});
    error_free(error);
    return NULL;
}

/* A thread that is starting another is runnable, or waits uninterruptibly. */
static void find_settled(struct attachment *attachment)
{
    size_t kept = 0;
    VECTOR_EACH(newcomer, &attachment->unsettled) {
        struct proc_task task;
        if (proc_read_task(newcomer->pid, newcomer->tid, &task) && strchr("RD", task.state) &&
            task.user_ns + task.kernel_ns < newcomer->cpu_ns + past_any_clone_ns)
            attachment->unsettled.items[kept++] = *newcomer;
        else
            vector_push(&attachment->settling, newcomer->tid);
    }
    attachment->unsettled.count = kept;
}

static struct error *cover_process(struct attachment *attachment, pid_t pid, bool has_heirs,
                                   bool *is_quiet)
{
    AUTO_FREE pid_t *tids = proc_list_threads(pid);
    for (const pid_t *tid = tids; *tid; tid++) {
        read_proofs(attachment);
        if (map_get(&attachment->coverage, *tid) != MAP_ABSENT)
            continue;
        *is_quiet = false;
        attachment->events->may_repeat |= has_heirs;
        TRY(give_events(attachment, pid, *tid));
    }
    return NULL;
}

static struct error *run_round(struct attachment *attachment, bool lists_anew, bool *is_quiet)
{
    find_settled(attachment);
    *is_quiet = !attachment->unsettled.count;
    bool has_heirs = attachment->events->all.count;
    if (lists_anew) {
        free(attachment->pids);
        attachment->pids = scope_list(attachment->events->plan.scope);
    }
    for (const pid_t *pid = attachment->pids; *pid; pid++)
        TRY(cover_process(attachment, *pid, has_heirs, is_quiet));
    VECTOR_EACH(tid, &attachment->settling)
        map_set(&attachment->coverage, *tid, COVERED);
    attachment->settling.count = 0;
    return NULL;
}

struct error *perf_attach(struct perf_events *events, struct buffer *queue)
{
    AUTO(attachment_deinit) struct attachment attachment = {events, queue};
    bool is_quiet;
    TRY(run_round(&attachment, true, &is_quiet));
    uint64_t start_ns = clock_now_ns();
    bool is_chasing = true;
    for (int round = 1, quiet = 0;
         quiet < QUIET_ROUNDS &&
         clock_now_ns() < start_ns + (is_chasing ? longest_chase_ns : longest_settling_ns);
         round++) {
        nanosleep(&(struct timespec){.tv_nsec = pause_ns}, NULL);
        size_t given_before = attachment.given_count;
        TRY(run_round(&attachment, quiet || round % ROUNDS_PER_LISTING == 0, &is_quiet));
        quiet = is_quiet ? quiet + 1 : 0;
        is_chasing = attachment.given_count > given_before;
    }
    events->may_miss_threads = is_chasing;
    errno = ESRCH;
    return attachment.given_count ? NULL : error_from_errno("it has ended");
}
