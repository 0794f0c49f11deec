#include "trace/sampler.h"

#include "sample/perf/event.h"

struct trace_tally {
    uint32_t node;   /* the channel's */
    uint32_t thread; /* the profile's */
    uint64_t samples;
};

struct error *trace_sampler_open(struct trace_sampler *sampler, struct trace_tree *tree, pid_t pid)
{
    TRY(perf_check_access());
    struct perf_plan plan = {&counters_default, TRACE_SAMPLE_PERIOD_NS, PERF_START_ON_REQUEST};
    TRY(perf_sampler_open(pid, &plan, &sampler->source));
    sampler->tree = tree;
    sampler->sees_kernel = sampler->source.sees_kernel;
    sampler->pipeline = tree->objects->pipeline;
    sampler->paths = (struct trace_paths){tree->objects};
    return NULL;
}

static void close_sampler(struct trace_sampler *sampler)
{
    if (!sampler->source.context)
        return;
    source_close(&sampler->source);
    tasks_deinit(&sampler->pipeline->target.tasks);
    trace_paths_deinit(&sampler->paths);
}

void trace_sampler_deinit(struct trace_sampler *sampler)
{
    close_sampler(sampler);
    map_deinit(&sampler->threads);
    map_deinit(&sampler->tally_numbers);
    vector_deinit(&sampler->tallies);
}

void trace_sampler_start(struct trace_sampler *sampler)
{
    if (!sampler->source.context || sampler->has_started)
        return;
    sampler->source.set_paused(sampler->source.context, false);
    sampler->has_started = true;
}

/* The channel's number for a thread, or 0 if it has called no hook. */
static uint32_t find_thread(struct trace_sampler *sampler, pid_t tid)
{
    struct trace_reader *reader = sampler->tree->objects->reader;
    struct channel_thread thread;
    for (uint32_t last = trace_reader_last_thread(reader); sampler->thread_count < last;)
        if (trace_reader_thread(reader, ++sampler->thread_count, &thread) && !thread.is_hidden)
            map_set(&sampler->threads, thread.tid, sampler->thread_count);
    uint32_t number = map_get(&sampler->threads, tid);
    return number == MAP_ABSENT ? 0 : number;
}

static void take_capture(struct trace_sampler *sampler, struct event *event)
{
    struct target *target = &sampler->pipeline->target;
    struct thread *task = tasks_thread_of(&target->tasks, event);
    struct sampled_stack stack = target_unwind(target, task, &event->capture);
    uint32_t thread = find_thread(sampler, event->tid), node;
    trace_paths_update(&sampler->paths);
    enum trace_verdict verdict = trace_paths_match(&sampler->paths, &stack, thread, &node);
    sampler->samples[verdict]++;
    if (verdict != TRACE_PLACED)
        return;
    uint32_t number = vector_intern(
        &sampler->tallies, &sampler->tally_numbers, map_pair(node, event->tid),
        (struct trace_tally){node, thread ? trace_tree_thread(sampler->tree, thread)
                                          : log_thread(&sampler->pipeline->log, task)});
    sampler->tallies.items[number].samples++;
}

static void take_event(void *context, struct event *event)
{
    struct trace_sampler *sampler = context;
    if (event->kind == EVENT_CAPTURE)
        take_capture(sampler, event);
    else
        pipeline_take(sampler->pipeline, event);
}

void trace_sampler_catch_up(struct trace_sampler *sampler)
{
    if (sampler->source.context)
        sampler->source.deliver(sampler->source.context,
                                &(struct event_handler){take_event, sampler});
}

void trace_sampler_stop(struct trace_sampler *sampler)
{
    if (sampler->source.context)
        sampler->source.stop(sampler->source.context);
    trace_sampler_catch_up(sampler);
    close_sampler(sampler);
}

void trace_sampler_write(struct trace_sampler *sampler)
{
    VECTOR_EACH(tally, &sampler->tallies)
        trace_tree_write_sampled(sampler->tree, tally->node, tally->thread,
                                 tally->samples * TRACE_SAMPLE_PERIOD_NS);
}
