#include "trace/trace.h"

#include "arch/host.h"
#include "trace/advice.h"
#include "trace/caveats.h"
#include "trace/channel.h"

static const uint64_t flush_period_ns = 500 * MILLISECOND;
static const uint64_t drain_period_ns = 2 * MILLISECOND;
static const uint64_t catch_up_period_ns = 20 * MILLISECOND;

struct trace {
    const struct trace_options *options;
    struct trace_result *result;
    struct supervisor supervisor;
    struct trace_channel channel;
    struct profile_writer *writer;
    struct trace_collector collector;
};

static void trace_deinit(struct trace *trace)
{
    trace_collector_deinit(&trace->collector);
    profile_writer_close(trace->writer);
    trace_channel_deinit(&trace->channel);
    supervisor_deinit(&trace->supervisor);
}

static struct error *open_profile(struct trace *trace)
{
    AUTO_FREE char *command = supervisor_command_line(trace->options->argv);
    struct profile_origin origin = {command,
                                    host_arch->name,
                                    "trace",
                                    clock_read_ns(CLOCK_REALTIME),
                                    TRACE_SAMPLE_PERIOD_NS,
                                    .has_call_sites = true};
    trace->writer = profile_writer_open_guarded(trace->options->profile, &origin);
    profile_write_tracing(
        trace->writer,
        &(struct profile_tracing){.hooks = "", .slower_than_ns = trace->options->slower_than_ns});
    return profile_writer_flush(trace->writer);
}

static struct error *prepare(struct trace *trace)
{
    const struct trace_options *options = trace->options;
    TRY(trace_advice_check(options->argv[0]));
    TRY(trace_channel_init(&trace->channel, options->mode, trace_collector_node_capacity(options)));
    TRY(supervisor_start(&trace->supervisor, options->argv));
    TRY(trace_channel_listen(&trace->channel));
    TRY(open_profile(trace));
    trace_collector_init(
        &trace->collector, options, trace->channel.shared, trace->writer,
        (struct namer_listener){supervisor_on_download, .context = &trace->supervisor});
    trace_collector_follow(&trace->collector, trace->supervisor.launch.pid);
    return NULL;
}

static struct error *serve(struct trace *trace)
{
    TRY(profile_writer_publish(trace->writer));
    bool has_stream = trace->collector.sampler.source.context || trace->options->slower_than_ns;
    uint64_t period_ns = trace->options->mode == CHANNEL_TIMELINE ? drain_period_ns
                         : has_stream                             ? catch_up_period_ns
                                                                  : flush_period_ns;
    uint64_t flushed_ns = clock_now_ns();
    const struct doorbell *bell = &trace->channel.bell;
    while (supervisor_wait(&trace->supervisor, clock_now_ns() + period_ns, bell->fd)) {
        doorbell_clear(bell);
        trace_collector_serve(&trace->collector);
        if (clock_now_ns() - flushed_ns >= flush_period_ns) {
            TRY(profile_writer_flush(trace->writer));
            flushed_ns = clock_now_ns();
        }
    }
    return NULL;
}

/* The counts are made safe first, since naming may take long. */
static struct error *finish(struct trace *trace, bool was_awaited)
{
    struct trace_collector *collector = &trace->collector;
    uint64_t end_ns = end_watch_time_ns(&trace->supervisor.end);
    uint64_t duration_ns = end_ns - collector->clock.start_ns;
    if (trace->supervisor.has_program_ended)
        trace_collector_settle(collector, trace->supervisor.launch.pid, end_ns);
    struct launch_outcome outcome = supervisor_conclude(&trace->supervisor, trace->writer);
    trace_collector_finish(collector);
    trace_caveats_write(collector, trace->channel.archive_path, was_awaited);
    profile_write_totals(trace->writer,
                         &(struct profile_totals){duration_ns, outcome.cpu_ns, outcome.kernel_ns});
    TRY(profile_writer_flush(trace->writer));

    interrupts_take(&trace->supervisor.interrupts);
    trace->options->observer.naming();
    log_finish(&collector->pipeline.log);
    profile_write_end(trace->writer, outcome.status);
    TRY(profile_writer_flush(trace->writer));
    *trace->result = (struct trace_result){supervisor_status(&trace->supervisor, &outcome),
                                           duration_ns, collector->totals, collector->tracing};
    return NULL;
}

struct error *trace_run(const struct trace_options *options, struct trace_result *result)
{
    *result = (struct trace_result){.status = -1};
    AUTO(trace_deinit)
    struct trace trace = {options, result, supervisor_idle(&options->observer), {PRELOAD_NONE}};
    TRY(prepare(&trace));
    TRY(supervisor_release(&trace.supervisor, &result->status));
    struct error *error = serve(&trace);
    bool was_awaited = trace_channel_close(&trace.channel);
    trace_sampler_stop(&trace.collector.sampler);
    return error ? supervisor_wait_after_failure(&trace.supervisor, error)
                 : finish(&trace, was_awaited);
}
