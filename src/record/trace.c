#include "record/trace.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "arch/host.h"
#include "record/trace_advice.h"
#include "record/trace_channel.h"
#include "record/trace_sampler.h"
#include "record/trace_timeline.h"

enum { AGENT_OWN_NODES = 16, FEW_SAMPLES = 5, ENOUGH_SAMPLES = 30 };

static const uint64_t tick_ns = 500 * MILLISECOND;
static const uint64_t drain_period_ns = 2 * MILLISECOND;
static const uint64_t catch_up_period_ns = 20 * MILLISECOND;

struct trace {
    const struct trace_options *options;
    struct trace_result *result;
    struct supervisor supervisor;
    struct trace_channel channel;
    struct profile_writer *writer;
    struct namer_listener listener;
    struct images images;
    struct trace_objects objects;
    struct trace_tree tree;
    struct trace_timeline timeline;
    struct trace_clock clock;
    struct trace_sampler sampler;
    struct error *sampler_error; /* matters only if samples turn out to be needed */
};

static void trace_deinit(struct trace *trace)
{
    error_free(trace->sampler_error);
    trace_sampler_deinit(&trace->sampler);
    trace_timeline_deinit(&trace->timeline);
    trace_tree_deinit(&trace->tree);
    trace_objects_deinit(&trace->objects);
    images_deinit(&trace->images);
    profile_writer_close(trace->writer);
    trace_channel_deinit(&trace->channel);
    supervisor_deinit(&trace->supervisor);
}

static bool take_download(void *context, const char *path, uint64_t done, uint64_t total)
{
    return supervisor_on_download(&((struct trace *)context)->supervisor, path, done, total);
}

static void take_note(void *context, const char *text)
{
    profile_write_note(((struct trace *)context)->writer, text);
}

static void start_sampling(void *context)
{
    trace_sampler_start(&((struct trace *)context)->sampler);
}

static bool may_need_samples(const struct trace_options *options)
{
    return options->mode != CHANNEL_COUNTS &&
           (options->patches || !trace_advice_times_itself(options->argv[0]));
}

static struct error *open_profile(struct trace *trace)
{
    AUTO_FREE char *command = supervisor_command_line(trace->options->argv);
    struct profile_origin origin = {command, host_arch->name, "trace",
                                    clock_read_ns(CLOCK_REALTIME), TRACE_SAMPLE_PERIOD_NS};
    TRY(profile_writer_open(trace->options->profile_path, &origin, &trace->writer));
    profile_write_tracing(trace->writer, &(struct profile_tracing){.hooks = ""});
    return profile_writer_flush(trace->writer);
}

static struct error *prepare(struct trace *trace)
{
    const struct trace_options *options = trace->options;
    uint32_t placed = options->most_contexts + AGENT_OWN_NODES, capacity = placed + placed / 7;
    trace->clock = trace_clock_now();
    TRY(trace_advice_check(options->argv[0]));
    TRY(trace_channel_init(&trace->channel, options->mode, capacity));
    TRY(supervisor_start(&trace->supervisor, options->argv));
    TRY(trace_channel_listen(&trace->channel));
    TRY(open_profile(trace));
    trace->listener = (struct namer_listener){take_download, take_note, trace};
    images_init(&trace->images, trace->writer, &trace->listener);
    trace->objects = (struct trace_objects){trace->channel.shared, &trace->images,
                                            &options->planner, start_sampling, trace};
    trace->tree = (struct trace_tree){&trace->objects, &options->filter, capacity};
    trace->timeline = (struct trace_timeline){&trace->tree, &trace->clock};
    if (may_need_samples(options))
        trace->sampler_error =
            trace_sampler_open(&trace->sampler, &trace->tree, trace->supervisor.launch.pid);
    return NULL;
}

static struct error *serve(struct trace *trace)
{
    TRY(profile_writer_publish(trace->writer));
    bool has_timeline = trace->options->mode == CHANNEL_TIMELINE;
    uint64_t period_ns = has_timeline             ? drain_period_ns
                         : trace->sampler.sampler ? catch_up_period_ns
                                                  : tick_ns;
    uint64_t flushed_ns = clock_now_ns();
    while (
        supervisor_wait(&trace->supervisor, clock_now_ns() + period_ns, trace->channel.bell_fd)) {
        eventfd_read(trace->channel.bell_fd, &(eventfd_t){0});
        trace_sampler_catch_up(&trace->sampler);
        trace_objects_serve(&trace->objects);
        if (has_timeline)
            trace_timeline_drain(&trace->timeline);
        if (clock_now_ns() - flushed_ns >= tick_ns) {
            TRY(profile_writer_flush(trace->writer));
            flushed_ns = clock_now_ns();
        }
    }
    return NULL;
}

PRINTF_LIKE(2) static void warn(struct trace *trace, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    profile_write_note(trace->writer, text);
    trace->options->observer.warning(text);
}

static void warn_of_abandoned(struct trace *trace, const struct channel_node *node)
{
    struct walk_frame function =
        trace_objects_resolve(&trace->objects, node->function_object, node->function);
    struct binary *binary = images_get(&trace->images, function.image)->binary;
    const struct place *places = &(struct place){"one without a name"};
    if (binary)
        binary_locate(binary, function.link_address, &places);
    warn(trace,
         "an exception or a jump left inlined functions, such as %s, without their exit hooks, so "
         "the time and calls around them are in doubt; build with -fno-inline, or with "
         "clang's -finstrument-functions-after-inlining",
         places->function);
}

static void warn_of_untraced_files(struct trace *trace)
{
    const struct channel *channel = trace->channel.shared;
    for (uint32_t i = 1; i <= channel->program_count && i < CHANNEL_PROGRAMS; i++) {
        AUTO_FREE char *program = xformat("%.*s", CHANNEL_PATH_SIZE - 1, channel->programs[i]);
        const char *obstacle = trace_advice_obstacle(program);
        if (obstacle)
            warn(trace, "%s was started but not traced: %s", program, obstacle);
    }
    VECTOR_EACH(answer, &trace->objects.answers) {
        const struct image *image = images_get(&trace->images, answer->image);
        if (answer->size && answer->was_opened &&
            !trace_advice_has_start_up_code(binary_file(image->binary)))
            warn(trace,
                 "%s has no start-up code, so it was patched late and calls may be missing; link "
                 "it without -nostartfiles and -nostdlib, or name it in LD_PRELOAD",
                 image->path);
    }
}

static uint64_t count_untimed_calls(const struct trace *trace, const struct trace_totals *totals)
{
    return totals->calls - totals->timed_calls - trace->channel.shared->lost_calls;
}

static void write_sampling_caveats(struct trace *trace)
{
    const struct trace_sampler *sampler = &trace->sampler;
    const uint64_t *samples = sampler->samples;
    uint64_t total = sampler->lost_samples;
    for (size_t verdict = 0; verdict < TRACE_VERDICTS; verdict++)
        total += samples[verdict];
    uint64_t missing = samples[TRACE_BROKEN] + samples[TRACE_UNMATCHED] + sampler->lost_samples;
    AUTO_FREE char *account =
        xformat("of %" PRIu64 " samples, the times leave out %" PRIu64 " in hooks, %" PRIu64
                " outside traced functions, %" PRIu64 " with broken stacks, %" PRIu64
                " that match no context, and %" PRIu64 " that were lost",
                total, samples[TRACE_IN_HOOKS], samples[TRACE_OUTSIDE], samples[TRACE_BROKEN],
                samples[TRACE_UNMATCHED], sampler->lost_samples);
    if (missing > MAX(total / 100, FEW_SAMPLES))
        warn(trace, "%s", account);
    else
        profile_write_note(trace->writer, account);
    if (!sampler->sees_kernel)
        profile_write_note(trace->writer,
                           "sampled times leave out the kernel, which this user may not sample");
}

static void explain_untimed_calls(struct trace *trace, const struct trace_totals *totals)
{
    uint64_t calls = count_untimed_calls(trace, totals);
    if (trace->options->mode == CHANNEL_COUNTS || !calls)
        return;
    if (trace->sampler.has_started) {
        write_sampling_caveats(trace);
        return;
    }
    if (totals->timed_calls)
        warn(trace, "calls without an exit hook: %" PRIu64 "; their time counts as their callers'",
             calls);
    if (trace->sampler_error)
        warn(trace, "functions without exit hooks have no times, since they cannot be sampled: %s",
             trace->sampler_error->message);
    else if (!totals->timed_calls)
        warn(trace, "the program was not sampled: it is static, or shows no sign of the hooks that "
                    "were called; for times, use 'backstay record'");
}

static void write_caveats(struct trace *trace, const struct trace_totals *totals)
{
    const struct trace_options *options = trace->options;
    const struct channel *channel = trace->channel.shared;
    if (!totals->calls && !totals->filtered_calls) {
        AUTO_FREE char *advice = trace_advice_explain(options->argv[0], channel->object_count,
                                                      trace->channel.archive_path);
        warn(trace, "%s", advice);
    }
    warn_of_untraced_files(trace);
    if (totals->filtered_calls)
        warn(trace, "calls that filters left out: %" PRIu64, totals->filtered_calls);
    if (totals->unplaced_calls) /* reports say this by themselves */
        options->observer.warning("the table of contexts was full, so some calls are under "
                                  "[unplaced]; raise --max-contexts");
    if (totals->abandoned_node)
        warn_of_abandoned(trace, &channel->nodes[totals->abandoned_node]);
    if (channel->lost_threads)
        warn(trace, "only the first %d threads and processes were traced", CHANNEL_THREADS - 1);
    if (totals->searched_calls)
        warn(trace,
             "calls that came through code without usable unwind information: %" PRIu64 "; their "
             "callers were found by searching the stack, and may be wrong",
             totals->searched_calls);
    explain_untimed_calls(trace, totals);
    if (options->mode == CHANNEL_TIMELINE && totals->calls && !totals->timed_calls)
        warn(trace, "the timeline is empty: it needs the exit hooks of -finstrument-functions");
}

static const char *name_hooks(const struct trace_totals *totals, uint64_t lost_calls)
{
    static const char *const names[2][2][2] = {
        {{"", "patches"}, {"-pg", "-pg, patches"}},
        {{"-finstrument-functions", "-finstrument-functions, patches"},
         {"-finstrument-functions, -pg", "-finstrument-functions, -pg, patches"}}};
    bool has_others = totals->calls > totals->timed_calls + totals->patched_calls + lost_calls;
    return names[totals->timed_calls > 0][has_others][totals->patched_calls > 0];
}

/* 0 if the samples in hooks are too few to tell it from the agent's start-up. */
static double sampled_cost_ps(const struct trace *trace, const struct trace_totals *totals)
{
    uint64_t samples = trace->sampler.samples[TRACE_IN_HOOKS];
    double ps = 1e3 * TRACE_SAMPLE_PERIOD_NS * samples;
    return samples < ENOUGH_SAMPLES ? 0 : ps / (totals->calls + totals->filtered_calls);
}

static void write_tracing(struct trace *trace, const struct trace_totals *totals,
                          double ns_per_tick)
{
    static const enum profile_timing timings[2][2] = {{PROFILE_TIMING_NONE, PROFILE_TIMING_SAMPLED},
                                                      {PROFILE_TIMING_CLOCK, PROFILE_TIMING_MIXED}};
    const struct channel_cost *cost = &trace->channel.shared->cost;
    double cost_ps =
        ((double)cost->callee_ticks + cost->caller_ticks) / CHANNEL_COST_CALLS * ns_per_tick * 1e3;
    bool is_timed = ns_per_tick > 0 && totals->timed_calls;
    bool is_sampled = trace->sampler.has_started && count_untimed_calls(trace, totals);
    if (is_sampled && !is_timed)
        cost_ps = sampled_cost_ps(trace, totals);
    bool has_timeline = trace->options->mode == CHANNEL_TIMELINE;
    struct profile_tracing *tracing = &trace->result->tracing;
    *tracing = (struct profile_tracing){
        .hooks = name_hooks(totals, trace->channel.shared->lost_calls),
        .timing = timings[is_timed][is_sampled],
        .hook_cost_ps = is_timed || is_sampled ? MIN(cost_ps, UINT32_MAX) : 0,
        .unplaced_calls = totals->unplaced_calls,
        .has_timeline = has_timeline,
        .dropped_calls =
            has_timeline ? totals->calls - MIN(trace->timeline.written_count, totals->calls) : 0,
    };
    profile_write_tracing(trace->writer, tracing);
}

static void write_calls(struct trace *trace)
{
    enum channel_mode mode = trace->options->mode;
    double ns_per_tick = mode == CHANNEL_COUNTS ? 0 : trace_clock_tick_ns(&trace->clock);
    if (mode == CHANNEL_TIMELINE)
        trace_timeline_finish(&trace->timeline);
    trace_sampler_write(&trace->sampler);
    trace->result->totals = trace_tree_write(&trace->tree, ns_per_tick);
    trace_objects_review(&trace->objects);
    write_tracing(trace, &trace->result->totals, ns_per_tick);
    write_caveats(trace, &trace->result->totals);
}

/* The counts are made safe first, since naming may take long. */
static struct error *finish(struct trace *trace)
{
    struct trace_result *result = trace->result;
    result->duration_ns = clock_now_ns() - trace->clock.start_ns;
    if (trace->supervisor.has_program_ended && trace->options->mode != CHANNEL_COUNTS)
        trace_channel_settle(&trace->channel, trace->supervisor.launch.pid);
    struct launch_outcome outcome = supervisor_conclude(&trace->supervisor, trace->writer);
    write_calls(trace);
    profile_write_totals(
        trace->writer,
        &(struct profile_totals){result->duration_ns, outcome.cpu_ns, outcome.kernel_ns});
    TRY(profile_writer_flush(trace->writer));

    interrupts_take(&trace->supervisor.interrupts);
    trace->options->observer.naming();
    images_close_all(&trace->images);
    profile_write_end(trace->writer, outcome.status);
    TRY(profile_writer_flush(trace->writer));
    result->status = supervisor_status(&trace->supervisor, &outcome);
    return NULL;
}

struct error *trace_run(const struct trace_options *options, struct trace_result *result)
{
    *result = (struct trace_result){.status = -1};
    AUTO(trace_deinit)
    struct trace trace = {options, result, supervisor_idle(&options->observer), {PRELOAD_NONE, -1}};
    TRY(prepare(&trace));
    TRY(supervisor_release(&trace.supervisor, &result->status));
    struct error *error = serve(&trace);
    trace_channel_close(&trace.channel);
    trace_sampler_stop(&trace.sampler);
    return error ? supervisor_outlast(&trace.supervisor, error) : finish(&trace);
}
