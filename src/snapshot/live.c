/* Threads that sleep are read through /proc, in rounds, and count if they slept through a whole
 * round. Those that keep running are sampled meanwhile. */
#include "snapshot/live.h"

#include "base/clock.h"
#include "launch/attached.h"
#include "linux/rlimits.h"
#include "snapshot/mutex.h"
#include "snapshot/running.h"
#include "target/live_system.h"
#include "target/sleeper.h"

/* On a busy machine, a thread may wait long for a CPU. Without samples, it has to fall asleep. */
static const uint64_t patience_ns = 2 * SECOND, patience_without_samples_ns = 300 * MILLISECOND;

struct unread_thread {
    struct snapshot_thread thread;
    uint64_t switches; /* at the start of the round */
    bool was_asleep, has_ended;
};

struct reading {
    struct snapshot *snapshot;
    struct system *system;
    struct target *target;
    VECTOR(struct unread_thread) unread;
    struct running running;
    unsigned round;
};

static void reading_deinit(struct reading *reading)
{
    running_deinit(&reading->running);
    VECTOR_EACH(unread, &reading->unread)
        vector_deinit(&unread->thread.addresses);
    vector_deinit(&reading->unread);
}

static struct error *check_process(pid_t pid)
{
    pid_t tid = proc_living_thread(pid);
    if (!tid)
        return error_advise(error_new("process %d has ended", pid), "if it left a core, give that");
    enum proc_access access = proc_probe(tid, 0);
    long scope = 0, owner;
    if (access == PROC_GONE)
        return error_new("process %d is a kernel thread, or is ending", pid);
    if (access != PROC_DENIED)
        return NULL;
    proc_kernel_setting("yama/ptrace_scope", &scope);
    if (!proc_status_number(pid, "Uid:", &owner) || owner != getuid() || !scope)
        return attached_not_ours(pid);
    return error_advise(error_new("kernel.yama.ptrace_scope forbids reading process %d", pid),
                        "use sudo, or run 'sudo sysctl kernel.yama.ptrace_scope=0'");
}

static void look_at(struct reading *reading, struct unread_thread *unread)
{
    struct snapshot_thread *thread = &unread->thread;
    struct thread *task = tasks_find(&reading->target->tasks, thread->tid);
    struct sleeper sleeper;
    unread->was_asleep = unread->was_asleep && task &&
                         sleeper_read(&sleeper, reading->target, task, &(struct registers){0});
    if (!unread->was_asleep)
        return;
    thread->state = sleeper.state;
    thread->call = sleeper.wait.call;
    thread->moment = reading->round;
    snapshot_set_stack(reading->snapshot, thread, &sleeper.stack);
    mutex_read_wait(reading->target->images.system, thread);
}

/* A thread that has run and is off its CPU again has one more switch. */
static bool has_slept_on(pid_t pid, const struct unread_thread *unread)
{
    struct proc_wait wait;
    struct proc_status status;
    return unread->was_asleep && proc_read_wait(pid, unread->thread.tid, &wait) != PROC_RUNNING &&
           proc_read_status(pid, unread->thread.tid, &status) &&
           status.switches == unread->switches;
}

static void set_running(struct reading *reading, struct snapshot_thread *thread,
                        const struct sampled_stack *stack)
{
    thread->state = "running";
    thread->call = (struct system_call){NO_SYSTEM_CALL};
    thread->mutex = (struct mutex_wait){0};
    snapshot_set_stack(reading->snapshot, thread, stack);
}

/* Whether the thread now has what it will be shown with. */
static bool conclude(struct reading *reading, struct unread_thread *unread, bool is_last_round)
{
    if (has_slept_on(reading->snapshot->pid, unread))
        return true;
    const struct sampled_stack *stack = running_stack(&reading->running, unread->thread.tid);
    if (!is_last_round && (!stack || running_can_improve(stack)))
        return false;
    set_running(reading, &unread->thread,
                stack ?: &(struct sampled_stack){.ending = ENDING_RUNNING});
    return true;
}

/* Names and code may have changed since the last time. Samples from before now may not fit them. */
static void survey(struct reading *reading)
{
    live_system_adopt(&reading->target->tasks, reading->snapshot->pid);
    reading->running.since_ns = clock_now_ns();
}

/* A sleeper's code is surveyed while it sleeps. */
static void start_round(struct reading *reading)
{
    bool needs_survey = !reading->round++;
    VECTOR_EACH(unread, &reading->unread) {
        struct proc_status status;
        unread->has_ended = !proc_read_status(reading->snapshot->pid, unread->thread.tid, &status);
        unread->was_asleep = !unread->has_ended && !status.is_running;
        unread->switches = status.switches;
        unread->thread.inner_tid = status.inner_tid ?: unread->thread.tid;
        needs_survey |= unread->was_asleep;
    }
    if (needs_survey)
        survey(reading);
}

/* Threads that have ended are left out. */
static struct error *run_round(struct reading *reading, bool is_last)
{
    start_round(reading);
    VECTOR_EACH(unread, &reading->unread)
        look_at(reading, unread);
    for (size_t i = reading->unread.count; i--;) {
        struct unread_thread *unread = &reading->unread.items[i];
        bool is_gone =
            unread->has_ended || !tasks_find(&reading->target->tasks, unread->thread.tid);
        if (!is_gone && !conclude(reading, unread, is_last))
            continue;
        if (!is_gone)
            TRY(snapshot_add(reading->snapshot, &unread->thread));
        vector_deinit(&unread->thread.addresses);
        *unread = reading->unread.items[--reading->unread.count];
    }
    return NULL;
}

static struct error *start_sampling(struct reading *reading)
{
    AUTO_VECTOR(pid_t) tids = {0};
    VECTOR_EACH(unread, &reading->unread)
        vector_push(&tids, unread->thread.tid);
    vector_push(&tids, 0);
    TRY(running_init(&reading->running, reading->target, tids.items));
    survey(reading);
    return NULL;
}

static struct error *read_threads(struct reading *reading)
{
    TRY(run_round(reading, false));
    if (!reading->unread.count)
        return NULL;
    struct error *obstacle = rlimits_advise(start_sampling(reading));
    AUTO_FREE char *text = obstacle ? error_text(obstacle) : NULL;
    error_free(obstacle);
    uint64_t until_ns = clock_now_ns() + (text ? patience_without_samples_ns : patience_ns);
    while (reading->unread.count && clock_now_ns() < until_ns) {
        running_take_samples(&reading->running);
        TRY(run_round(reading, false));
    }
    if (text && reading->unread.count)
        namer_note(&reading->snapshot->pipeline.listener,
                   "threads that keep running cannot be read: %s", text);
    return run_round(reading, true);
}

struct error *snapshot_of_process(struct snapshot *snapshot, pid_t pid,
                                  struct namer_listener listener)
{
    long process;
    TRY(proc_require_ours("-p"));
    if (!proc_status_number(pid, "Tgid:", &process))
        return attached_check(pid) ?: check_process(pid);
    snapshot->pid = process;
    TRY(check_process(snapshot->pid));
    struct system system = live_system();
    TRY(snapshot_start(snapshot, &system, listener));
    struct target *target = &snapshot->pipeline.target;
    snapshot->pipeline.log.start_ns = clock_now_ns();
    snapshot->pipeline.log.is_monotonic = target->has_all_code = true;
    AUTO(reading_deinit) struct reading reading = {snapshot, &system, target};
    AUTO_FREE pid_t *tids = proc_list_threads(snapshot->pid);
    for (const pid_t *tid = tids; *tid; tid++)
        vector_push(&reading.unread, (struct unread_thread){{*tid}});
    TRY(error_wrap(read_threads(&reading), "cannot read process %d", snapshot->pid));
    running_deinit(&reading.running);
    if (!snapshot->threads.count)
        return error_new("process %d ended while it was being read", snapshot->pid);
    TRY(snapshot_finish(snapshot));
    mutex_find_holders(snapshot);
    return NULL;
}
