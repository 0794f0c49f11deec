#include "record/recorder.h"

#include <malloc.h>

#include "base/clock.h"
#include "launch/attached.h"
#include "record/live_memory.h"
#include "record/wall.h"

struct recorder {
    struct source source;
    struct profile_writer *writer;
    struct recorder_options options;
    struct namer_listener listener;
    struct images images;
    struct tasks tasks;
    struct unwinder unwinder;
    struct sample_log log;
    struct live_memory live;
    struct wall wall; /* without a log if that is not asked for */
    struct watcher watcher;
    struct profile_totals totals;
    uint64_t event_ns, capture_ns; /* the times of the latest of each */
    bool is_paused;
    uint64_t counted_cpu_ns, paused_cpu_ns;        /* by the source, at the last stocktaking */
    uint64_t lost_in_rings, dropped, lost_notices; /* as events have told */
    struct string_pool notes;
};

static void take_capture(struct recorder *recorder, struct event *event)
{
    struct thread *thread = tasks_thread_of(&recorder->tasks, event);
    if (recorder->source.cuts_stacks) {
        live_memory_take_sample(&recorder->live, thread, event);
        return;
    }
    struct sampled_stack stack = unwinder_run(&recorder->unwinder, thread, &event->capture);
    if (stack.is_cut && event->capture.is_limited)
        stack.ending = ENDING_PAST_THE_COPY;
    sample_log_add(&recorder->log, thread, event->time_ns, &stack, event->capture.metric,
                   event->capture.weight);
}

static void take_event(void *context, struct event *event)
{
    struct recorder *recorder = context;
    recorder->event_ns = event->time_ns;
    switch (event->kind) {
    case EVENT_CAPTURE:
        recorder->capture_ns = event->time_ns;
        if (!recorder->is_paused && !wall_owns(&recorder->wall, &event->capture))
            take_capture(recorder, event);
        break;
    case EVENT_HOLD:
        live_memory_take_hold(&recorder->live, event);
        break;
    case EVENT_LOST_CAPTURES:
        recorder->lost_in_rings += event->lost_count;
        break;
    case EVENT_DROPPED_CAPTURES:
        recorder->dropped += event->lost_count;
        break;
    case EVENT_NOTE:
        profile_write_note(recorder->writer, event->name);
        break;
    case EVENT_THROTTLE:
        recorder->totals.throttles++;
        break;
    case EVENT_LOST_NOTICES:
        recorder->lost_notices += event->lost_count;
        /* fall through */
    default:
        tasks_take_notice(&recorder->tasks, event);
    }
    if (recorder->wall.log)
        wall_take_event(&recorder->wall, event);
    watcher_overhear(&recorder->watcher, event);
}

static void take_events(struct recorder *recorder)
{
    recorder->source.deliver(recorder->source.context,
                             &(struct event_handler){take_event, recorder});
}

static void end_thread(void *context, struct thread *thread)
{
    struct recorder *recorder = context;
    live_memory_forget(&recorder->live, thread);
    wall_forget(&recorder->wall, thread, recorder->event_ns);
}

static void take_note(void *context, const char *text)
{
    struct recorder *recorder = context;
    size_t known = recorder->notes.strings.count;
    if (string_pool_number(&recorder->notes, text) == known)
        profile_write_note(recorder->writer, text);
}

static bool take_download(void *context, const char *path, uint64_t done, uint64_t total)
{
    const struct recorder_options *options = &((struct recorder *)context)->options;
    return options->on_download(options->context, path, done, total);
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
    *recorder = (struct recorder){
        .source = *source,
        .writer = writer,
        .options = *options,
        .listener = {take_download, take_note, recorder},
        .tasks = {.images = &recorder->images, .on_thread_end = end_thread, .context = recorder},
        .log = {.images = &recorder->images,
                .start_ns = clock_now_ns(),
                .periods_metric = counters_find(counters, COUNTER_SAMPLES)},
        .live = {&recorder->source, &recorder->log, &recorder->unwinder, counters,
                 options->may_hold},
    };
    recorder->options.counters = counters;
    images_init(&recorder->images, writer, &recorder->listener);
    recorder->images.start_ns = &recorder->log.start_ns;
    unwinder_init(&recorder->unwinder, &recorder->tasks);
    watcher_init(&recorder->watcher, &options->watching, &recorder->log, &recorder->unwinder);
    int wall = counters_find(counters, COUNTER_WALL);
    if (wall >= 0)
        wall_init(&recorder->wall, &recorder->log, &recorder->unwinder, wall, options->period_ns,
                  source->sees_kernel);
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    wall_deinit(&recorder->wall);
    unwinder_deinit(&recorder->unwinder);
    sample_log_deinit(&recorder->log);
    images_deinit(&recorder->images);
    string_pool_deinit(&recorder->notes);
    free(recorder);
}

void recorder_adopt(struct recorder *recorder, pid_t pid)
{
    take_events(recorder);
    attached_adopt(pid, &recorder->tasks);
    recorder->log.start_ns = clock_now_ns();
}

uint64_t recorder_catch_up(struct recorder *recorder)
{
    take_events(recorder);
    uint64_t next_ns = recorder->wall.log ? wall_look(&recorder->wall) : UINT64_MAX;
    uint64_t next_mail_ns = watcher_catch_up(&recorder->watcher);
    return MIN(next_ns, next_mail_ns);
}

static void write_countings(struct recorder *recorder, const struct source_counts *counts)
{
    const struct counters *counters = recorder->options.counters;
    for (size_t i = 0; i < counters->count; i++)
        if (counters->all[i].kind != COUNTER_SAMPLES && counters->all[i].kind != COUNTER_WALL)
            profile_write_counting(recorder->writer, recorder->log.first_metric + i,
                                   &counts->counters[i]);
}

/* The clock is read before the events are taken, so that no time looks unseen that is not. */
static void take_stock(struct recorder *recorder, uint64_t now_ns)
{
    struct profile_totals *totals = &recorder->totals;
    struct source_counts counts = recorder->source.count(recorder->source.context);
    uint64_t duration_ns = MAX(now_ns - MIN(recorder->log.start_ns, now_ns), totals->duration_ns);
    if (recorder->is_paused) {
        totals->paused_ns += duration_ns - totals->duration_ns;
        recorder->paused_cpu_ns += counts.cpu_ns - MIN(recorder->counted_cpu_ns, counts.cpu_ns);
    }
    totals->duration_ns = duration_ns;
    recorder->counted_cpu_ns = counts.cpu_ns;
    take_events(recorder);
    if (recorder->wall.log)
        wall_catch_up(&recorder->wall, now_ns);
    totals->cpu_ns = counts.cpu_ns - MIN(recorder->paused_cpu_ns, counts.cpu_ns);
    totals->lost_samples = MAX(recorder->lost_in_rings, counts.lost_captures) + recorder->dropped;
    totals->lost_notices = MAX(recorder->lost_notices, counts.lost_notices);
    write_countings(recorder, &counts);
    totals->holds = recorder->live.hold_count;
}

static struct recorder_progress progress_of(const struct recorder *recorder, size_t thread_count)
{
    return (struct recorder_progress){recorder->log.tally, thread_count, recorder->totals,
                                      recorder->is_paused, recorder->watcher.books.totals};
}

static void tidy_up(struct recorder *recorder)
{
    live_memory_review(&recorder->live, clock_now_ns());
    if (!images_are_crowded(&recorder->images))
        return;
    live_memory_flush(&recorder->live);
    images_close_unused(&recorder->images);
}

struct error *recorder_tick(struct recorder *recorder, struct recorder_progress *progress)
{
    take_stock(recorder, clock_now_ns());
    tidy_up(recorder);
    *progress = progress_of(recorder, recorder->tasks.threads.count);
    profile_write_totals(recorder->writer, &recorder->totals);
    return profile_writer_flush(recorder->writer);
}

void recorder_turn_over(struct recorder *recorder, struct profile_writer *next,
                        struct recorder_progress *progress)
{
    take_stock(recorder, clock_now_ns());
    live_memory_flush(&recorder->live);
    VECTOR_EACH(thread, &recorder->tasks.threads)
        (*thread)->profile_thread = MAP_ABSENT;
    images_turn_over(&recorder->images, next);
    recorder->writer = next;
    recorder->log.path.count = 0;
    string_pool_deinit(&recorder->notes);
    *progress = progress_of(recorder, recorder->tasks.threads.count);
}

/* Closes a stretch of the recording, paused or not. */
static void take_last_stock(struct recorder *recorder, uint64_t now_ns)
{
    take_stock(recorder, now_ns);
    live_memory_flush(&recorder->live);
    if (recorder->wall.log)
        wall_stop(&recorder->wall, recorder->log.start_ns + recorder->totals.duration_ns);
}

void recorder_set_paused(struct recorder *recorder, bool is_paused)
{
    const struct source *source = &recorder->source;
    if (!is_paused)
        take_last_stock(recorder, clock_now_ns());
    if (source->set_paused)
        source->set_paused(source->context, is_paused);
    if (is_paused)
        take_last_stock(recorder, clock_now_ns());
    else if (recorder->wall.log)
        wall_start(&recorder->wall, clock_now_ns());
    recorder->is_paused = is_paused;
    watcher_set_paused(&recorder->watcher, is_paused);
}

void recorder_stop(struct recorder *recorder, uint64_t end_ns, struct recorder_progress *progress)
{
    recorder->source.stop(recorder->source.context);
    take_events(recorder);
    take_last_stock(recorder, MAX(end_ns, recorder->capture_ns));
    watcher_finish(&recorder->watcher);
    size_t thread_count = recorder->tasks.threads.count;
    tasks_deinit(&recorder->tasks);
    *progress = progress_of(recorder, thread_count);
}

void recorder_name_frames(struct recorder *recorder)
{
    images_close_all(&recorder->images);
}
