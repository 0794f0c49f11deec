#include "trace/collector.h"

#include "target/live_system.h"
#include "trace/advice.h"
#include "trace/durations.h"

enum { AGENT_OWN_NODES = 16, ENOUGH_SAMPLES = 30 };

uint32_t trace_collector_node_capacity(const struct trace_options *options)
{
    return channel_node_capacity(options->most_contexts + AGENT_OWN_NODES);
}

static void start_sampling(void *sampler)
{
    trace_sampler_start(sampler);
}

/* The clock's rate is known only roughly so early. So agents post a few calls too many, and the
 * timeline leaves those out. */
static uint64_t slow_ticks(const struct trace_clock *clock, uint64_t ns)
{
    const double margin = 0.999;
    nanosleep(&(struct timespec){.tv_nsec = 2 * MILLISECOND}, NULL);
    return MAX(margin * ns / trace_clock_tick_ns(clock), 1);
}

void trace_collector_init(struct trace_collector *collector, const struct trace_options *options,
                          struct channel *channel, struct profile_writer *writer,
                          struct namer_listener listener)
{
    *collector = (struct trace_collector){
        .options = options,
        .system = live_system(),
        .clock = trace_clock_now(),
        .reader = {channel, options->mode, trace_collector_node_capacity(options)},
        .objects = {&collector->reader, &collector->pipeline, &options->planner, start_sampling,
                    &collector->sampler},
        .tree = {&collector->objects, &options->filter},
        .timeline = {&collector->tree, &collector->clock, options->slower_than_ns},
    };
    if (options->slower_than_ns)
        channel->slow_ticks = slow_ticks(&collector->clock, options->slower_than_ns);
    pipeline_init(&collector->pipeline, &collector->system, writer, listener);
}

void trace_collector_deinit(struct trace_collector *collector)
{
    error_free(collector->sampler_error);
    trace_sampler_deinit(&collector->sampler);
    trace_timeline_deinit(&collector->timeline);
    trace_tree_deinit(&collector->tree);
    trace_objects_deinit(&collector->objects);
    pipeline_deinit(&collector->pipeline);
}

void trace_collector_follow(struct trace_collector *collector, pid_t pid)
{
    const struct trace_options *options = collector->options;
    if (options->mode != CHANNEL_COUNTS &&
        (options->patches || !trace_advice_times_itself(options->argv[0])))
        collector->sampler_error = trace_sampler_open(&collector->sampler, &collector->tree, pid);
}

void trace_collector_serve(struct trace_collector *collector)
{
    trace_sampler_catch_up(&collector->sampler);
    trace_objects_serve(&collector->objects);
    if (trace_collector_has_timeline(collector))
        trace_timeline_drain(&collector->timeline);
    collector->reader.channel->rounds++;
}

/* When each process ended, by its first thread. The caller frees it. */
static uint64_t *find_end_ticks(struct trace_reader *reader, uint32_t count, uint32_t ended_pid,
                                uint64_t end_ticks)
{
    uint64_t *ends = xcalloc(count, sizeof *ends);
    uint32_t ended = 0;
    for (uint32_t number = 1; number < count; number++) {
        struct channel_thread thread;
        if (!trace_reader_thread(reader, number, &thread))
            continue;
        uint32_t first = thread.first_thread % count;
        ends[first] = MAX(ends[first], thread.last_ticks);
        ended = thread.pid == ended_pid ? first : ended;
    }
    struct channel_thread first;
    if (trace_reader_thread(reader, ended, &first) && !first.is_cut)
        ends[ended] = MAX(ends[ended], end_ticks);
    return ends;
}

void trace_collector_settle(struct trace_collector *collector, uint32_t ended_pid, uint64_t end_ns)
{
    if (collector->options->mode == CHANNEL_COUNTS)
        return;
    struct trace_reader *reader = &collector->reader;
    uint32_t count = trace_reader_last_thread(reader) + 1;
    const struct trace_clock *clock = &collector->clock;
    uint64_t run_ticks =
        (MAX(end_ns, clock->start_ns) - clock->start_ns) / trace_clock_tick_ns(clock);
    AUTO_FREE uint64_t *ends =
        find_end_ticks(reader, count, ended_pid, clock->start_ticks + run_ticks);
    for (uint32_t number = 1; number < count; number++) {
        struct channel_thread thread;
        if (!trace_reader_thread(reader, number, &thread))
            continue;
        uint64_t end = ends[thread.first_thread % count];
        if (!thread.is_settled && thread.running_node && end > thread.last_ticks) {
            reader->channel->nodes[thread.running_node].own_ticks += end - thread.last_ticks;
            reader->channel->threads[number].last_ticks = end;
        }
    }
}

static const char *name_hooks(const struct trace_totals *totals)
{
    static const char *const names[2][2][2] = {
        {{"", "patches"}, {"-pg", "-pg, patches"}},
        {{"-finstrument-functions", "-finstrument-functions, patches"},
         {"-finstrument-functions, -pg", "-finstrument-functions, -pg, patches"}}};
    uint64_t instrumented = totals->timed_calls - totals->exit_patched_calls;
    bool has_others = totals->calls > instrumented + totals->patched_calls + totals->lost_calls;
    return names[instrumented > 0][has_others][totals->patched_calls > 0];
}

/* That of the kind of hook which timed the most calls. */
static double measured_cost_ps(const struct trace_collector *collector, double tick_ns)
{
    const struct trace_totals *totals = &collector->totals;
    const struct channel_cost *cost = totals->exit_patched_calls > totals->timed_calls / 2
                                          ? &collector->summary.patch_cost
                                          : &collector->summary.cost;
    return ((double)cost->callee_ticks + cost->caller_ticks) / CHANNEL_COST_CALLS * tick_ns * 1e3;
}

/* 0 if the samples in hooks are too few to tell it from the agent's start-up. */
static double sampled_cost_ps(const struct trace_collector *collector)
{
    const struct trace_totals *totals = &collector->totals;
    uint64_t samples = collector->sampler.samples[TRACE_IN_HOOKS];
    double ps = 1e3 * TRACE_SAMPLE_PERIOD_NS * samples;
    return samples < ENOUGH_SAMPLES ? 0 : ps / (totals->calls + totals->filtered_calls);
}

static struct profile_tracing describe(const struct trace_collector *collector, double tick_ns)
{
    static const enum profile_timing timings[2][2] = {{PROFILE_TIMING_NONE, PROFILE_TIMING_SAMPLED},
                                                      {PROFILE_TIMING_CLOCK, PROFILE_TIMING_MIXED}};
    const struct trace_totals *totals = &collector->totals;
    bool is_timed = tick_ns > 0 && totals->timed_calls;
    bool is_sampled = collector->sampler.has_started && trace_totals_untimed_calls(totals);
    double cost_ps = is_timed     ? measured_cost_ps(collector, tick_ns)
                     : is_sampled ? sampled_cost_ps(collector)
                                  : 0;
    bool keeps_all = collector->options->mode == CHANNEL_TIMELINE;
    uint64_t written_calls = MIN(collector->timeline.written_count, totals->calls);
    return (struct profile_tracing){
        .hooks = name_hooks(totals),
        .timing = timings[is_timed][is_sampled],
        .hook_cost_ps = MIN(cost_ps, UINT32_MAX),
        .unplaced_calls = totals->unplaced_calls,
        .has_timeline = trace_collector_has_timeline(collector),
        .dropped_calls = keeps_all ? totals->calls - written_calls : 0,
        .slower_than_ns = collector->options->slower_than_ns,
    };
}

void trace_collector_finish(struct trace_collector *collector)
{
    enum channel_mode mode = collector->options->mode;
    double tick_ns = mode == CHANNEL_COUNTS ? 0 : trace_clock_tick_ns(&collector->clock);
    collector->summary = trace_reader_sum_up(&collector->reader);
    if (trace_collector_has_timeline(collector))
        trace_timeline_finish(&collector->timeline);
    trace_sampler_write(&collector->sampler);
    collector->totals = trace_tree_write(&collector->tree, &collector->summary, tick_ns);
    if (mode != CHANNEL_COUNTS)
        trace_durations_write(&collector->timeline, tick_ns);
    trace_objects_review(&collector->objects);
    collector->tracing = describe(collector, tick_ns);
    profile_write_tracing(collector->pipeline.log.writer, &collector->tracing);
}
