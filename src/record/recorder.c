#include "record/recorder.h"

#include <pthread.h>

#include "base/clock.h"
#include "record/breaks.h"
#include "record/large_stacks.h"

/* A stop is given up if the recorder stays busy with something else for this long. */
static const uint64_t longest_stop_ns = 20 * MILLISECOND;

struct recorder {
    pthread_mutex_t lock; /* for everything else */
    struct source source;
    struct profile_writer *writer;
    struct recorder_options options;
    struct namer_listener listener;
    struct images images;
    struct tasks tasks;
    struct unwinder unwinder;
    struct sample_log log;
    struct large_stacks large_stacks;
    struct profile_totals totals;
    uint64_t lost_in_rings, dropped, lost_notices; /* as events have told */
    struct string_pool notes;
    bool takes_stops; /* false while stoppers are waited for, which is done without the lock */
};

static void take_capture(struct recorder *recorder, struct event *event)
{
    struct thread *thread = tasks_thread_of(&recorder->tasks, event);
    struct sampled_stack stack = unwinder_run(&recorder->unwinder, thread, &event->capture);
    if (stack.is_cut && event->capture.is_limited)
        stack.reason = break_text(BREAK_PAST_THE_COPY);
    if (recorder->source.cuts_stacks)
        large_stacks_take_sample(&recorder->large_stacks, thread, event, stack);
    else
        sample_log_add(&recorder->log, thread, event->time_ns, &stack, event->capture.metric,
                       event->capture.weight);
}

static void take_event(void *context, struct event *event)
{
    struct recorder *recorder = context;
    switch (event->kind) {
    case EVENT_CAPTURE:
        take_capture(recorder, event);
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
}

static void take_events(struct recorder *recorder)
{
    recorder->source.deliver(recorder->source.context,
                             &(struct event_handler){take_event, recorder});
}

static void take_stop(struct recorder *recorder, struct event *event)
{
    struct thread *thread = tasks_find(&recorder->tasks, event->tid);
    if (thread)
        large_stacks_begin_stop(thread, &event->capture.registers);
    take_events(recorder);
    thread = tasks_find(&recorder->tasks, event->tid);
    if (thread && event->capture.kind == CAPTURE_NO_REGISTERS) {
        large_stacks_miss_stop(&recorder->large_stacks, thread);
    } else if (thread && large_stacks_awaits_stop(thread, event->capture.metric)) {
        struct sampled_stack stack = unwinder_run(&recorder->unwinder, thread, &event->capture);
        large_stacks_take_stop(&recorder->large_stacks, thread, event, &stack);
    }
}

/* Runs on a stopper's thread. */
static void offer_stop(void *context, struct event *event)
{
    struct recorder *recorder = context;
    struct timespec until = clock_timespec(event->time_ns + longest_stop_ns);
    if (pthread_mutex_clocklock(&recorder->lock, CLOCK_MONOTONIC, &until) != 0)
        return;
    if (recorder->takes_stops)
        take_stop(recorder, event);
    pthread_mutex_unlock(&recorder->lock);
}

static void end_thread(void *context, struct thread *thread)
{
    struct recorder *recorder = context;
    large_stacks_forget(&recorder->large_stacks, thread);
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

struct recorder *recorder_create(const struct source *source, struct profile_writer *writer,
                                 const struct recorder_options *options)
{
    const struct counters *counters = options->counters ?: &counters_default;
    struct recorder *recorder = xmalloc(sizeof *recorder);
    *recorder = (struct recorder){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .source = *source,
        .takes_stops = true,
        .writer = writer,
        .options = *options,
        .listener = {take_download, take_note, recorder},
        .tasks = {.images = &recorder->images, .on_thread_end = end_thread, .context = recorder},
        .log = {.images = &recorder->images,
                .start_ns = clock_now_ns(),
                .periods_metric = counters_find(counters, COUNTER_SAMPLES)},
        .large_stacks = {&recorder->log,
                         counters,
                         options->period_ns,
                         options->may_stop,
                         {offer_stop, recorder}},
    };
    recorder->options.counters = counters;
    images_init(&recorder->images, writer, &recorder->listener);
    unwinder_init(&recorder->unwinder, &recorder->tasks);
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    unwinder_deinit(&recorder->unwinder);
    sample_log_deinit(&recorder->log);
    images_deinit(&recorder->images);
    string_pool_deinit(&recorder->notes);
    free(recorder);
}

void recorder_catch_up(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    take_events(recorder);
    pthread_mutex_unlock(&recorder->lock);
}

static void write_countings(struct recorder *recorder, const struct source_counts *counts)
{
    const struct counters *counters = recorder->options.counters;
    for (size_t i = 0; i < counters->count; i++)
        if (counters->all[i].kind != COUNTER_SAMPLES)
            profile_write_counting(recorder->writer, i, &counts->counters[i]);
}

/* The clock is read before the events are taken, so that no time looks unseen that is not. */
static void take_stock(struct recorder *recorder)
{
    struct profile_totals *totals = &recorder->totals;
    struct source_counts counts = recorder->source.count(recorder->source.context);
    totals->duration_ns = clock_now_ns() - recorder->log.start_ns;
    take_events(recorder);
    totals->cpu_ns = counts.cpu_ns - MIN(recorder->large_stacks.overhead_ns, counts.cpu_ns);
    totals->lost_samples = MAX(recorder->lost_in_rings, counts.lost_captures) + recorder->dropped;
    totals->lost_notices = MAX(recorder->lost_notices, counts.lost_notices);
    write_countings(recorder, &counts);
    totals->stops = recorder->large_stacks.stop_count;
}

static struct recorder_progress progress_of(const struct recorder *recorder, size_t thread_count)
{
    return (struct recorder_progress){recorder->log.tally, thread_count, recorder->totals};
}

static void tidy_up(struct recorder *recorder)
{
    /* Naming may mean a download, which must not hold up the recording. */
    bool is_crowded = images_are_crowded(&recorder->images) && !getenv("DEBUGINFOD_URLS");
    uint64_t now_ns = clock_now_ns();
    VECTOR_EACH(thread, &recorder->tasks.threads) {
        large_stacks_review(&recorder->large_stacks, *thread, now_ns);
        if (is_crowded)
            large_stacks_flush(&recorder->large_stacks, *thread);
    }
    large_stacks_reap(&recorder->large_stacks, false);
    if (is_crowded)
        images_close_unused(&recorder->images);
}

struct error *recorder_tick(struct recorder *recorder, struct recorder_progress *progress)
{
    pthread_mutex_lock(&recorder->lock);
    take_stock(recorder);
    tidy_up(recorder);
    *progress = progress_of(recorder, recorder->tasks.threads.count);
    profile_write_totals(recorder->writer, &recorder->totals);
    struct error *error = profile_writer_flush(recorder->writer);
    pthread_mutex_unlock(&recorder->lock);
    return error;
}

void recorder_let_go(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    VECTOR_EACH(thread, &recorder->tasks.threads)
        large_stacks_forget(&recorder->large_stacks, *thread);
    recorder->takes_stops = false;
    pthread_mutex_unlock(&recorder->lock);
    large_stacks_reap(&recorder->large_stacks, true);
    recorder->takes_stops = true;
}

void recorder_stop(struct recorder *recorder, struct recorder_progress *progress)
{
    pthread_mutex_lock(&recorder->lock);
    recorder->source.stop(recorder->source.context);
    take_stock(recorder);
    recorder->takes_stops = false;
    size_t thread_count = recorder->tasks.threads.count;
    tasks_deinit(&recorder->tasks);
    *progress = progress_of(recorder, thread_count);
    pthread_mutex_unlock(&recorder->lock);
    large_stacks_reap(&recorder->large_stacks, true);
}

void recorder_name_frames(struct recorder *recorder)
{
    images_close_all(&recorder->images);
}
