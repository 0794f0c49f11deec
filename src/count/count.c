#include "count/count.h"

#include "arch/host.h"
#include "arch/translator_models.h"
#include "base/clock.h"
#include "count/notes.h"

#define ENGINE_NAME "backstay-translator"

static const uint64_t serve_period_ns = 100 * MILLISECOND;

struct run {
    struct count_options *options;
    struct count_result *result;
    struct supervisor supervisor;
    struct count_channel channel;
    struct count_collector collector;
};

void count_result_deinit(struct count_result *result)
{
    count_parts_deinit(&result->parts);
    error_free(result->refusal);
    profile_writer_close(result->writer);
}

static void run_deinit(struct run *run)
{
    count_collector_deinit(&run->collector);
    count_channel_deinit(&run->channel);
    supervisor_deinit(&run->supervisor);
}

struct error *count_check_machine(void)
{
    if (host_cpu_models[CPU_USUAL])
        return NULL;
    return error_advise(
        error_new("count is not ported to %s", host_arch->name),
        "use 'backstay record -e instructions', 'backstay trace --counts' or Callgrind");
}

char *count_describe(const struct count_settings *settings)
{
    return xformat("%s addresses, %s%s, %s random bytes",
                   settings->fixes_addresses ? "fixed" : "random",
                   settings->cpu_model == CPU_NATIVE ? "this processor" : "processor model ",
                   settings->cpu_model == CPU_NATIVE ? "" : host_cpu_models[settings->cpu_model],
                   settings->fixes_random ? "fixed" : "real");
}

/* The new process has its own copy of the two lists. */
static struct error *start_engine(struct run *run)
{
    AUTO_FREE char *engine = NULL;
    TRY(preload_find(ENGINE_NAME, &engine));
    AUTO_VECTOR(char *) argv = {0}, hidden = {0};
    vector_push(&argv, engine);
    vector_push(&argv, COUNTS_START_WORD);
    vector_push(&argv, run->channel.shared->path);
    for (char *const *word = run->options->argv; *word; word++)
        vector_push(&argv, *word);
    vector_push(&argv, NULL);
    char **real = environ;
    for (char **variable = real; variable && *variable; variable++)
        vector_push(&hidden, xformat("%c%s", COUNTS_HIDING_LETTER, *variable));
    vector_push(&hidden, NULL);
    environ = hidden.items;
    struct error *error = supervisor_start(&run->supervisor, argv.items);
    environ = real;
    run->supervisor.launch.command = ENGINE_NAME;
    VECTOR_EACH(variable, &hidden)
        free(*variable);
    return error;
}

static struct error *open_profile(struct run *run, struct guarded_file *file)
{
    AUTO_FREE char *command = supervisor_command_line(run->options->argv);
    struct profile_origin origin = {command, host_arch->name, "count",
                                    clock_read_ns(CLOCK_REALTIME), .has_call_sites = true};
    if (file)
        run->result->writer = profile_writer_open_guarded(file, &origin);
    else
        TRY(profile_writer_open_in_memory(&origin, &run->result->writer));
    count_collector_init(
        &run->collector, &run->channel, &run->options->settings, &run->options->toggles,
        run->result->writer,
        (struct namer_listener){supervisor_on_download, .context = &run->supervisor});
    run->collector.separates_threads = run->options->separates_threads;
    return profile_writer_flush(run->result->writer);
}

/* An earlier profile stays if the program never starts. */
static struct error *serve(struct run *run, bool has_file)
{
    struct error *error = NULL;
    for (bool goes_on = true; goes_on && !error;) {
        goes_on = supervisor_wait(&run->supervisor, clock_now_ns() + serve_period_ns,
                                  run->channel.bell.fd);
        doorbell_clear(&run->channel.bell);
        if (has_file && run->channel.shared->signs & SIGN_STARTED) {
            error = profile_writer_publish(run->result->writer);
            has_file = false;
        }
        count_collector_serve(&run->collector);
    }
    return error;
}

static struct error *explain_no_start(struct run *run)
{
    const struct counts *shared = run->channel.shared;
    const char *command = run->options->argv[0];
    int code = shared->start_error;
    if (!code)
        return count_notes_refusal(shared)
                   ?: error_new("cannot count %s: the translator did not start", command);
    run->result->status = launch_wait(&run->supervisor.launch).status;
    return launch_failure(command, code);
}

/* The counts are made safe first, since naming may take long. */
static struct error *finish(struct run *run, uint64_t start_ns)
{
    struct count_collector *collector = &run->collector;
    struct count_result *result = run->result;
    result->duration_ns = end_watch_time_ns(&run->supervisor.end) - start_ns;
    struct launch_outcome outcome = supervisor_conclude(&run->supervisor, result->writer);
    count_collector_finish(collector);
    AUTO_FREE char *conditions = count_describe(&run->options->settings);
    AUTO_FREE char *note = xformat("counted with %s", conditions);
    log_note(&collector->pipeline.log, note);
    count_notes_write(collector, run->options->observer.warning);
    result->refusal = count_notes_refusal(run->channel.shared);
    count_channel_deinit(&run->channel);
    run->channel = COUNT_CHANNEL_NONE;
    profile_write_totals(result->writer, &(struct profile_totals){result->duration_ns});
    TRY(profile_writer_flush(result->writer));

    interrupts_take(&run->supervisor.interrupts);
    run->options->observer.naming();
    log_finish(&collector->pipeline.log);
    profile_write_end(result->writer, result->refusal ? COUNTS_REFUSAL_STATUS : outcome.status);
    TRY(profile_writer_flush(result->writer));
    result->status = supervisor_status(&run->supervisor, &outcome);
    result->totals = collector->tree.totals;
    result->thread_count = collector->thread_count;
    result->parts = collector->parts;
    collector->parts = (struct count_parts){0};
    return NULL;
}

struct error *count_run(struct count_options *options, struct guarded_file *profile,
                        struct count_result *result)
{
    *result = (struct count_result){.status = -1};
    AUTO(run_deinit)
    struct run run = {options, result, supervisor_idle(&options->observer), COUNT_CHANNEL_NONE};
    TRY(count_channel_init(&run.channel, &options->settings));
    TRY(start_engine(&run));
    TRY(count_channel_listen(&run.channel));
    TRY(open_profile(&run, profile));
    result->pid = run.supervisor.launch.pid;
    uint64_t start_ns = clock_now_ns();
    TRY(supervisor_release(&run.supervisor, &(int){0}));
    struct error *error = serve(&run, profile);
    count_channel_close(&run.channel);
    if (error)
        return supervisor_wait_after_failure(&run.supervisor, error);
    return run.channel.shared->signs & SIGN_STARTED ? finish(&run, start_ns)
                                                    : explain_no_start(&run);
}
