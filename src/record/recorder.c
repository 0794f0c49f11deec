#include "record/recorder.h"

#include <malloc.h>

#include "base/clock.h"
#include "linux/proc.h"
#include "log/pipeline.h"
#include "record/census.h"
#include "record/live_memory.h"
#include "record/wall.h"
#include "sample/perf/event.h"
#include "target/live_system.h"

/* A thread that is still exiting is sampled sooner than this. */
static const uint64_t longest_silence_ns = 250 * MILLISECOND;

struct recorder {
    struct source source;
    struct recorder_options options;
    struct system system;
    struct pipeline pipeline;
    struct log *log;     /* the pipeline's */
    struct tasks *tasks; /* likewise */
    struct live_memory live;
    struct census census;
    struct wall wall; /* without a log if that is not asked for */
    struct watcher watcher;
    struct profile_totals totals;
    uint64_t event_ns, capture_ns; /* the times of the latest of each */
    uint64_t ended_threads;
    bool is_paused;
    bool adopts_strangers;
    uint64_t counted_cpu_ns, paused_cpu_ns; /* by the source, at the last update of the totals */
};

static void adopt(struct recorder *recorder, pid_t pid)
{
    struct process *process = live_system_adopt(recorder->tasks, pid);
    if (!process)
        return;
    census_adopt(&recorder->census, pid);
    live_memory_follow_runtimes(&recorder->live, process);
}

/* A process can join a cgroup at any time, or have lost its parent while backstay attached. */
static void meet_stranger(struct recorder *recorder, const struct event *event)
{
    bool is_fork = event->kind == EVENT_FORK;
    if (tasks_find(recorder->tasks, is_fork ? event->parent_tid : event->tid))
        return;
    long pid = event->pid;
    if (is_fork && !proc_status_number(event->parent_tid, "Tgid:", &pid))
        return;
    if (!id_map_find(&recorder->tasks->processes, pid))
        adopt(recorder, pid);
    /* No notice of its exit may be left to come. */
    if (!is_fork && recorder->source.samples_cpus && !tasks_find(recorder->tasks, event->tid))
        tasks_thread_of(recorder->tasks, event)->is_exiting = true;
}

/* A CPU also runs threads that have no ID here: its idle loop, those at the very end of their exit,
 * and those of an outer PID namespace. */
static bool is_nameless(struct recorder *recorder, const struct event *event)
{
    bool is_of_thread = event->kind != EVENT_LOST_CAPTURES && event->kind != EVENT_LOST_NOTICES &&
                        event->kind != EVENT_DROPPED_CAPTURES && event->kind != EVENT_THROTTLE;
    if (!is_of_thread || (event->pid > 0 && event->tid > 0))
        return false;
    if (event->kind == EVENT_CAPTURE && !event->pid && !event->capture.in_kernel)
        log_note(recorder->log, "processes outside backstay's PID namespace were left out");
    return true;
}

/* A thread keeps its registers while its exit frees its memory. */
static bool has_lost_its_memory(const struct event *event)
{
    const struct capture *capture = &event->capture;
    return capture->kind == CAPTURE_NATIVE && capture->in_kernel && !capture->stack.size &&
           proc_probe(event->tid, capture->stack.start) == PROC_GONE;
}

static void take_capture(struct recorder *recorder, struct event *event)
{
    recorder->capture_ns = event->time_ns;
    if (recorder->is_paused || wall_owns(&recorder->wall, &event->capture))
        return;
    if (recorder->source.samples_cpus && has_lost_its_memory(event))
        event->capture.kind = CAPTURE_NO_REGISTERS;
    census_take(&recorder->census, event);
    struct thread *thread = tasks_thread_of(recorder->tasks, event);
    if (recorder->source.cuts_stacks) {
        live_memory_take_sample(&recorder->live, thread, event);
        return;
    }
    struct sampled_stack stack = target_unwind(recorder->log->target, thread, &event->capture);
    if (stack.ending == ENDING_NO_GOROUTINE)
        live_memory_answer_go(&recorder->live, thread, &event->capture);
    log_sample(recorder->log, thread, event->time_ns, &stack, event->capture.metric,
               event->capture.weight);
}

static void take_notice(struct recorder *recorder, const struct event *notice)
{
    pipeline_take(&recorder->pipeline, notice);
    census_take(&recorder->census, notice);
    struct thread *thread = tasks_find(recorder->tasks, notice->tid);
    if (thread && (notice->kind == EVENT_MAPPING || notice->kind == EVENT_FORK))
        live_memory_follow_runtimes(&recorder->live, thread->process);
}

static void take_event(void *context, struct event *event)
{
    struct recorder *recorder = context;
    if (recorder->source.samples_cpus && is_nameless(recorder, event))
        return;
    recorder->event_ns = event->time_ns;
    if (recorder->adopts_strangers && (event->kind == EVENT_CAPTURE || event->kind == EVENT_FORK ||
                                       event->kind == EVENT_MAPPING || event->kind == EVENT_RENAME))
        meet_stranger(recorder, event);
    if (recorder->wall.metric.log)
        wall_expect_event(&recorder->wall, event);
    if (event->kind == EVENT_CAPTURE)
        take_capture(recorder, event);
    else if (event->kind == EVENT_HOLD)
        live_memory_take_hold(&recorder->live, event);
    else
        take_notice(recorder, event);
    if (recorder->wall.metric.log)
        wall_take_event(&recorder->wall, event);
    watcher_observe(&recorder->watcher, event);
}

static void take_events(struct recorder *recorder)
{
    recorder->source.deliver(recorder->source.context,
                             &(struct event_handler){take_event, recorder});
}

static void end_thread(void *context, struct thread *thread)
{
    struct recorder *recorder = context;
    recorder->ended_threads += !recorder->is_paused;
    live_memory_forget(&recorder->live, thread);
    wall_forget(thread, recorder->event_ns);
}

/* Once glibc has freed a large block, it takes such blocks from the heap. There the tables that
 * grow and start anew in a long recording would leave holes. */
static void keep_large_blocks_apart(void)
{
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

struct recorder *recorder_create(const struct source *source, struct profile_writer *writer,
                                 const struct recorder_options *options)
{
    keep_large_blocks_apart();
    const struct counters *counters = options->counters ?: &counters_default;
    struct recorder *recorder = xmalloc(sizeof *recorder);
    struct log *log = &recorder->pipeline.log;
    *recorder = (struct recorder){
        .source = *source,
        .options = *options,
        .system = live_system(),
        .log = log,
        .tasks = &recorder->pipeline.target.tasks,
        .live = {&recorder->source, log, counters, options->may_hold},
    };
    recorder->options.counters = counters;
    pipeline_init(&recorder->pipeline, &recorder->system, writer, options->listener);
    target_read_runtimes(log->target);
    recorder->tasks->on_thread_end = end_thread;
    recorder->tasks->context = recorder;
    recorder->tasks->keeps_exiting = source->samples_cpus;
    census_init(&recorder->census, log, source->samples_cpus, source->cuts_stacks);
    log->start_ns = clock_now_ns();
    log->is_monotonic = true;
    log->periods_metric = counters_find(counters, COUNTER_SAMPLES);
    watcher_init(&recorder->watcher, &options->watching, log);
    int wall = counters_find(counters, COUNTER_WALL);
    if (wall >= 0)
        wall_init(&recorder->wall, log, wall, options->period_ns, source->sees_kernel);
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    pipeline_deinit(&recorder->pipeline);
    census_deinit(&recorder->census);
    free(recorder);
}

void recorder_adopt(struct recorder *recorder, const struct scope *scope)
{
    take_events(recorder);
    AUTO_FREE pid_t *pids = scope_list(scope);
    for (const pid_t *pid = pids; *pid; pid++)
        if (scope_is_by_cpu(scope) || perf_may_follow(proc_living_thread(*pid)))
            adopt(recorder, *pid);
    recorder->adopts_strangers = true;
    recorder->log->start_ns = clock_now_ns();
}

/* What a compiled frame points to may soon be moved or freed, so such captures wait for no batch.
 */
static uint64_t next_for_compilers(const struct recorder *recorder)
{
    if (!recorder->live.compiled.count)
        return UINT64_MAX;
    uint64_t now_ns = clock_now_ns();
    return now_ns + (now_ns < recorder->capture_ns + SECOND ? 2 : 20) * MILLISECOND;
}

uint64_t recorder_catch_up(struct recorder *recorder)
{
    take_events(recorder);
    uint64_t next_ns = recorder->wall.metric.log ? wall_look(&recorder->wall) : UINT64_MAX;
    uint64_t next_mail_ns = watcher_catch_up(&recorder->watcher);
    return MIN(MIN(next_ns, next_mail_ns), next_for_compilers(recorder));
}

static void write_countings(struct recorder *recorder, const struct source_counts *counts)
{
    const struct counters *counters = recorder->options.counters;
    for (size_t i = 0; i < counters->count; i++)
        if (counters->all[i].kind != COUNTER_SAMPLES && counters->all[i].kind != COUNTER_WALL)
            profile_write_counting(recorder->log->writer, recorder->log->first_metric + i,
                                   &counts->counters[i]);
}

/* The clock is read before the events are taken, so that no time looks unseen that is not. */
static void update_totals(struct recorder *recorder, uint64_t now_ns)
{
    struct profile_totals *totals = &recorder->totals;
    struct source_counts counts = recorder->source.count(recorder->source.context);
    uint64_t duration_ns = MAX(now_ns - MIN(recorder->log->start_ns, now_ns), totals->duration_ns);
    if (recorder->is_paused) {
        totals->paused_ns += duration_ns - totals->duration_ns;
        recorder->paused_cpu_ns += counts.cpu_ns - MIN(recorder->counted_cpu_ns, counts.cpu_ns);
    }
    totals->duration_ns = duration_ns;
    recorder->counted_cpu_ns = counts.cpu_ns;
    take_events(recorder);
    if (recorder->wall.metric.log)
        wall_catch_up(&recorder->wall, now_ns);
    totals->cpu_ns = counts.cpu_ns - MIN(recorder->paused_cpu_ns, counts.cpu_ns);
    const struct losses *losses = &recorder->pipeline.losses;
    totals->throttles = losses->throttles;
    totals->lost_samples = MAX(losses->in_rings, counts.lost_captures) + losses->dropped;
    totals->lost_notices = MAX(losses->notices, counts.lost_notices);
    write_countings(recorder, &counts);
    totals->holds = recorder->live.hold_count;
    totals->threads = recorder->ended_threads + recorder->tasks->threads.count;
    totals->between_ticks_ns = counts.between_ticks_ns;
}

static struct recorder_progress progress_of(const struct recorder *recorder, size_t thread_count)
{
    return (struct recorder_progress){recorder->log->tally, thread_count, recorder->totals,
                                      recorder->is_paused, recorder->watcher.ledger.totals};
}

static void tidy_up(struct recorder *recorder)
{
    tasks_sweep(recorder->tasks, clock_now_ns() - longest_silence_ns);
    census_review(&recorder->census);
    live_memory_review(&recorder->live, clock_now_ns());
    if (!log_is_crowded(recorder->log))
        return;
    live_memory_flush(&recorder->live);
    log_close_unused(recorder->log);
}

struct error *recorder_tick(struct recorder *recorder, struct recorder_progress *progress)
{
    update_totals(recorder, clock_now_ns());
    tidy_up(recorder);
    *progress = progress_of(recorder, recorder->tasks->threads.count);
    profile_write_totals(recorder->log->writer, &recorder->totals);
    return profile_writer_flush(recorder->log->writer);
}

/* Closes a stretch of the recording, paused or not. */
static void update_last_totals(struct recorder *recorder, uint64_t now_ns)
{
    update_totals(recorder, now_ns);
    live_memory_flush(&recorder->live);
    if (recorder->wall.metric.log)
        wall_stop(&recorder->wall, recorder->log->start_ns + recorder->totals.duration_ns);
}

void recorder_name_so_far(struct recorder *recorder)
{
    census_write_all(&recorder->census);
    log_name_so_far(recorder->log);
}

void recorder_turn_over(struct recorder *recorder, struct profile_writer *next,
                        struct recorder_progress *progress)
{
    update_last_totals(recorder, clock_now_ns());
    census_write_all(&recorder->census);
    log_turn_over(recorder->log, next);
    census_turn_over(&recorder->census);
    if (recorder->wall.metric.log && !recorder->is_paused)
        wall_start(&recorder->wall, recorder->log->start_ns + recorder->totals.duration_ns);
    *progress = progress_of(recorder, recorder->tasks->threads.count);
}

void recorder_set_paused(struct recorder *recorder, bool is_paused)
{
    const struct source *source = &recorder->source;
    if (!is_paused)
        update_last_totals(recorder, clock_now_ns());
    if (source->set_paused)
        source->set_paused(source->context, is_paused);
    if (is_paused)
        update_last_totals(recorder, clock_now_ns());
    else if (recorder->wall.metric.log)
        wall_start(&recorder->wall, clock_now_ns());
    recorder->is_paused = is_paused;
    watcher_set_paused(&recorder->watcher, is_paused);
}

void recorder_stop(struct recorder *recorder, uint64_t end_ns, struct recorder_progress *progress)
{
    recorder->source.stop(recorder->source.context);
    take_events(recorder);
    update_last_totals(recorder, MAX(end_ns, recorder->capture_ns));
    watcher_finish(&recorder->watcher);
    census_finish(&recorder->census);
    size_t thread_count = recorder->tasks->threads.count;
    tasks_deinit(recorder->tasks);
    *progress = progress_of(recorder, thread_count);
}

void recorder_name_frames(struct recorder *recorder)
{
    log_finish(recorder->log);
}
