#include "record/session.h"

#include "arch/host.h"
#include "base/clock.h"
#include "record/perf_event.h"
#include "record/sampler.h"
#include "record/signal_sampler.h"

static const uint64_t tick_ns = 500 * MILLISECOND;

struct session {
    const struct session_options *options;
    struct session_result *result;
    struct supervisor supervisor;
    struct source source;
    struct profile_writer *writer;
    struct recorder *recorder;
};

static void session_deinit(struct session *session)
{
    recorder_destroy(session->recorder);
    profile_writer_close(session->writer);
    source_close(&session->source);
    supervisor_deinit(&session->supervisor);
}

static struct error *open_profile(struct session *session, uint64_t period_ns)
{
    session->result->origin = (struct profile_origin){
        .machine = host_arch->name,
        .sampler = session->source.name,
        .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
        .period_ns = period_ns,
        .sees_kernel = session->source.sees_kernel,
    };
    AUTO_FREE char *command = supervisor_command_line(session->options->argv);
    struct profile_origin origin = session->result->origin;
    origin.command = command;
    TRY(profile_writer_open(session->options->profile_path, &origin, &session->writer));
    const struct counters *counters = session->options->counters;
    for (size_t i = 0; i < counters->count; i++)
        profile_write_metric(
            session->writer,
            &(struct profile_metric){counters->all[i].name, counter_unit(&counters->all[i])});
    return profile_writer_flush(session->writer);
}

static void before_suspend(void *context)
{
    struct session *session = context;
    if (session->source.context)
        recorder_let_go(session->recorder);
}

static struct error *start_with_perf(struct session *session, uint64_t period_ns)
{
    const struct counters *counters = session->options->counters;
    struct sampler *sampler;
    TRY(error_wrap(perf_check_access(), "cannot sample"));
    TRY(error_wrap(perf_check_frequency(session->options->hertz), "cannot sample"));
    for (size_t i = 0; i < counters->count; i++)
        TRY(counter_check(&counters->all[i]));
    TRY(supervisor_start(&session->supervisor, session->options->argv));
    TRY(error_wrap(sampler_open(session->supervisor.launch.pid,
                                &(struct perf_plan){counters, period_ns, PERF_START_AT_EXEC},
                                &sampler),
                   "cannot sample"));
    session->source = sampler_source(sampler);
    return NULL;
}

static struct error *start_with_signals(struct session *session, uint64_t period_ns)
{
    const struct session_options *options = session->options;
    TRY(signal_sampler_open(options->argv[0], period_ns, options->observer.run.warning,
                            &session->source));
    return supervisor_start(&session->supervisor, options->argv);
}

/* Takes the reason why perf events cannot be used, which has its remedy after a semicolon. */
static struct error *fall_back(struct session *session, uint64_t period_ns, struct error *reason)
{
    AUTO_FREE char *cause = xstrdup(reason->message);
    error_free(reason);
    struct error *error = start_with_signals(session, period_ns);
    if (error) {
        struct error *both = error_new("%s; and %s", error->message, cause);
        error_free(error);
        return both;
    }
    AUTO_FREE char *warning = xformat("%.*s; using the signal sampler (see 'backstay doctor')",
                                      (int)strcspn(cause, ";"), cause);
    session->options->observer.run.warning(warning);
    return NULL;
}

/* What the options ask for that only the kernel's sampler can do, or NULL. */
static const char *need_for_perf(const struct session_options *options)
{
    const struct counters *counters = options->counters;
    if (counters->count > 1 || strcmp(counters->all[0].name, "samples") != 0)
        return "-e needs the kernel's counters, and the signal sampler has only a CPU timer";
    return NULL;
}

static struct error *start(struct session *session, uint64_t period_ns)
{
    enum session_sampler sampler = session->options->sampler;
    const char *need = need_for_perf(session->options);
    if (need && sampler == SESSION_SIGNAL)
        return error_new("%s; leave out '--sampler signal'", need);
    struct error *reason = sampler == SESSION_AUTO ? perf_check_access() : NULL;
    if (reason && need)
        return error_wrap(reason, "%s", need);
    if (reason)
        return fall_back(session, period_ns, reason);
    return (sampler == SESSION_SIGNAL ? start_with_signals : start_with_perf)(session, period_ns);
}

static struct error *prepare(struct session *session)
{
    const struct session_options *options = session->options;
    struct recorder_options recording = {SECOND / options->hertz, options->may_stop,
                                         supervisor_on_download, &session->supervisor,
                                         options->counters};
    TRY(start(session, recording.period_ns));
    TRY(open_profile(session, recording.period_ns));
    session->recorder = recorder_create(&session->source, session->writer, &recording);
    session->supervisor.interrupts.before_suspend = before_suspend;
    session->supervisor.interrupts.context = session;
    return NULL;
}

static struct error *record(struct session *session)
{
    TRY(profile_writer_publish(session->writer));
    uint64_t next_tick_ns = clock_now_ns() + tick_ns;
    while (supervisor_wait(&session->supervisor, next_tick_ns, session->source.fd)) {
        if (clock_now_ns() < next_tick_ns) {
            recorder_catch_up(session->recorder);
            continue;
        }
        TRY(recorder_tick(session->recorder, &session->result->progress));
        session->options->observer.progress(&session->result->progress);
        next_tick_ns = clock_now_ns() + tick_ns;
    }
    return NULL;
}

/* The samples are made safe first, since naming may take long. */
static struct error *finish(struct session *session, bool may_lack_time)
{
    struct session_result *result = session->result;
    struct launch_outcome outcome = supervisor_conclude(&session->supervisor, session->writer);
    if (session->supervisor.has_program_ended && result->progress.thread_count)
        profile_write_note(session->writer, "processes that outlived the program were not followed "
                                            "past its end");
    result->progress.totals.kernel_ns = outcome.kernel_ns;
    if (may_lack_time)
        result->progress.totals.cpu_ns = MAX(result->progress.totals.cpu_ns, outcome.cpu_ns);
    profile_write_totals(session->writer, &result->progress.totals);
    TRY(profile_writer_flush(session->writer));

    interrupts_take(&session->supervisor.interrupts);
    session->options->observer.run.naming();
    recorder_name_frames(session->recorder);
    profile_write_end(session->writer, outcome.status);
    TRY(profile_writer_flush(session->writer));
    result->status = supervisor_status(&session->supervisor, &outcome);
    return NULL;
}

struct error *session_run(const struct session_options *options, struct session_result *result)
{
    *result = (struct session_result){.status = -1};
    AUTO(session_deinit)
    struct session session = {options, result, supervisor_idle(&options->observer.run)};
    TRY(prepare(&session));
    TRY(supervisor_release(&session.supervisor, &result->status));
    struct error *error = record(&session);
    recorder_stop(session.recorder, &result->progress);
    bool may_lack_time = session.source.misses_threads;
    source_close(&session.source);
    return error ? supervisor_outlast(&session.supervisor, error) : finish(&session, may_lack_time);
}
