#include "record/session.h"

#include "arch/host.h"
#include "base/clock.h"
#include "record/attached.h"
#include "record/control.h"
#include "record/perf_event.h"
#include "record/proc.h"
#include "record/sampler.h"
#include "record/signal_sampler.h"

static const uint64_t tick_ns = 500 * MILLISECOND;

struct session {
    const struct session_options *options;
    struct session_result *result;
    struct supervisor supervisor;
    struct source source;
    struct source agent; /* if one watches, and the source is not that */
    struct profile_writer *writer;
    struct recorder *recorder;
    uint64_t resume_ns; /* when the first pause ends; UINT64_MAX once it has */
    uint64_t end_ns;
    uint64_t turn_ns;              /* when the interval ends, or UINT64_MAX */
    struct profile_totals earlier; /* of the intervals before it */
    bool may_lack_time;            /* as the source's count of it */
};

static void session_deinit(struct session *session)
{
    recorder_destroy(session->recorder);
    profile_writer_close(session->writer);
    source_close(&session->source);
    source_close(&session->agent);
    close_indirect(&session->supervisor.request_fd);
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
    const struct session_options *options = session->options;
    AUTO_FREE char *command = options->argv ? supervisor_command_line(options->argv)
                                            : attached_command_line(options->pid);
    struct profile_origin origin = session->result->origin;
    origin.command = command;
    TRY(options->intervals.length_ns
            ? profile_writer_open_in_memory(&origin, &session->writer)
            : profile_writer_open(options->profile_path, &origin, &session->writer));
    struct watch_metrics watched = watch_plan_metrics(&options->watching);
    for (size_t i = 0; i < watched.count; i++) {
        struct profile_metric metric = watched.all[i]->metric;
        if (watched.all[i]->topic == LEDGER_HEAP)
            metric.heap_interval = options->watching.heap_interval;
        profile_write_metric(session->writer, &metric);
    }
    const struct counters *counters = options->counters;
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

static struct error *attach(struct session *session, const struct perf_plan *plan,
                            struct sampler **sampler)
{
    pid_t pid = session->options->pid;
    TRY(attached_check(pid));
    struct error *error =
        supervisor_attach(&session->supervisor, pid) ?: sampler_open(pid, plan, sampler);
    if (error)
        return attached_explain(pid, error);
    attached_warn(pid, session->options->observer.run.warning);
    return NULL;
}

static struct error *launch(struct session *session, const struct perf_plan *plan,
                            struct sampler **sampler)
{
    const struct session_options *options = session->options;
    if (options->watching.count)
        TRY(signal_sampler_open(options->argv, 0, &options->watching, options->observer.run.warning,
                                &session->agent));
    TRY(supervisor_start(&session->supervisor, options->argv));
    return error_wrap(sampler_open(session->supervisor.launch.pid, plan, sampler), "cannot sample");
}

static struct error *start_with_perf(struct session *session, uint64_t period_ns)
{
    const struct session_options *options = session->options;
    struct perf_plan plan = {
        .counters = options->counters,
        .period_ns = period_ns,
        .start = options->argv && !options->delay_ns ? PERF_START_AT_EXEC : PERF_START_ON_REQUEST,
        .is_running = !options->argv,
    };
    if ((plan.is_running || counters_find(plan.counters, COUNTER_WALL) >= 0) && !proc_is_ours())
        return error_new("%s needs the /proc of this PID namespace; mount it, as 'unshare "
                         "--mount-proc' does",
                         plan.is_running ? "-p" : "--wall");
    TRY(error_wrap(perf_check_access(), "cannot sample"));
    TRY(error_wrap(perf_check_frequency(options->hertz), "cannot sample"));
    for (size_t i = 0; i < plan.counters->count; i++)
        TRY(counter_check(&plan.counters->all[i]));
    struct sampler *sampler = NULL;
    TRY((options->argv ? launch : attach)(session, &plan, &sampler));
    session->source = sampler_source(sampler);
    return NULL;
}

static struct error *start_with_signals(struct session *session, uint64_t period_ns)
{
    const struct session_options *options = session->options;
    TRY(signal_sampler_open(options->argv, period_ns, &options->watching,
                            options->observer.run.warning, &session->source));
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
    if (!options->argv)
        return "-p needs the kernel's sampler: the signal sampler is loaded as a program starts";
    if (counters_find(counters, COUNTER_WALL) >= 0)
        return "--wall needs the kernel's sampler: the signal sampler sees only running threads";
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

static struct watcher_options watcher_options_of(const struct session *session)
{
    const struct watch_plan *plan = &session->options->watching;
    const struct source *agent = session->agent.context ? &session->agent : NULL;
    return (struct watcher_options){
        plan, plan->count ? signal_sampler_ledger(agent ?: &session->source) : NULL, agent};
}

static struct error *prepare(struct session *session)
{
    const struct session_options *options = session->options;
    struct recorder_options recording = {SECOND / options->hertz, options->may_stop,
                                         supervisor_on_download, &session->supervisor,
                                         options->counters};
    TRY(start(session, recording.period_ns));
    if (options->intervals.length_ns) /* a download would hold up the samples */
        unsetenv("DEBUGINFOD_URLS");
    else
        session->supervisor.request_fd = control_listen(options->profile_path);
    if (session->supervisor.request_fd < 0 && options->delay_ns == SESSION_FOREVER)
        return error_from_errno("nothing could resume the recording to %s", options->profile_path);
    TRY(open_profile(session, recording.period_ns));
    recording.watching = watcher_options_of(session);
    session->recorder = recorder_create(&session->source, session->writer, &recording);
    session->supervisor.interrupts.before_suspend = before_suspend;
    session->supervisor.interrupts.context = session;
    return NULL;
}

/* The duration counts from the first time that the recording runs. */
static void set_paused(struct session *session, bool is_paused)
{
    recorder_set_paused(session->recorder, is_paused);
    if (is_paused)
        return;
    session->resume_ns = UINT64_MAX;
    session->end_ns = MIN(session->end_ns, clock_now_ns() + session->options->duration_ns);
}

static void carry_out(void *session, enum control_request request)
{
    set_paused(session, request == CONTROL_PAUSE);
}

static struct error *begin(struct session *session)
{
    const struct session_options *options = session->options;
    if (!options->argv)
        recorder_adopt(session->recorder, options->pid);
    if (options->delay_ns || !options->argv)
        recorder_set_paused(session->recorder, options->delay_ns);
    if (options->argv)
        TRY(supervisor_release(&session->supervisor, &session->result->status));
    session->resume_ns = options->delay_ns ? clock_now_ns() + options->delay_ns : UINT64_MAX;
    session->end_ns = options->delay_ns ? UINT64_MAX : clock_now_ns() + options->duration_ns;
    uint64_t interval_ns = options->intervals.length_ns;
    session->turn_ns = interval_ns ? clock_now_ns() + interval_ns : UINT64_MAX;
    return NULL;
}

static struct profile_totals totals_since(const struct profile_totals *then,
                                          const struct profile_totals *now)
{
    return (struct profile_totals){
        .duration_ns = now->duration_ns - then->duration_ns,
        .cpu_ns = now->cpu_ns - MIN(then->cpu_ns, now->cpu_ns),
        .lost_samples = now->lost_samples - then->lost_samples,
        .lost_notices = now->lost_notices - then->lost_notices,
        .throttles = now->throttles - then->throttles,
        .stops = now->stops - then->stops,
    };
}

/* For a profile whose frames have their names. */
static struct error *hand_over(struct session *session, struct profile_writer *writer)
{
    const struct session_intervals *intervals = &session->options->intervals;
    struct profile_totals totals =
        totals_since(&session->earlier, &session->result->progress.totals);
    session->earlier = session->result->progress.totals;
    profile_write_totals(writer, &totals);
    profile_write_end(writer, 0);
    TRY(profile_writer_flush(writer));
    return intervals->take(intervals->context, profile_writer_path(writer));
}

static struct error *turn_over(struct session *session)
{
    struct profile_writer *full = session->writer;
    struct error *error = open_profile(session, session->result->origin.period_ns);
    if (session->writer == full)
        return error;
    recorder_turn_over(session->recorder, session->writer, &session->result->progress);
    error = error ?: hand_over(session, full);
    profile_writer_close(full);
    while (session->turn_ns <= clock_now_ns())
        session->turn_ns += session->options->intervals.length_ns;
    return error;
}

static struct error *record(struct session *session)
{
    struct supervisor *supervisor = &session->supervisor;
    TRY(profile_writer_publish(session->writer));
    uint64_t next_tick_ns = clock_now_ns() + tick_ns, wake_ns = 0;
    while (supervisor_wait(supervisor, wake_ns, session->source.fd) &&
           clock_now_ns() < session->end_ns) {
        if (supervisor->has_request)
            control_serve(supervisor->request_fd, carry_out, session);
        if (clock_now_ns() >= session->resume_ns)
            set_paused(session, false);
        if (clock_now_ns() >= next_tick_ns) {
            TRY(recorder_tick(session->recorder, &session->result->progress));
            session->options->observer.progress(&session->result->progress);
            next_tick_ns = clock_now_ns() + tick_ns;
        }
        if (clock_now_ns() >= session->turn_ns)
            TRY(turn_over(session));
        wake_ns = recorder_catch_up(session->recorder);
        wake_ns = MIN(wake_ns, session->turn_ns);
        wake_ns = MIN(MIN(wake_ns, next_tick_ns), MIN(session->resume_ns, session->end_ns));
    }
    return NULL;
}

static void stop(struct session *session)
{
    close_indirect(&session->supervisor.request_fd);
    session->supervisor.request_fd = -1;
    recorder_stop(session->recorder, &session->result->progress);
    session->may_lack_time = session->source.misses_threads;
    if (session->source.explain_absence)
        session->result->absence = session->source.explain_absence(session->source.context);
    source_close(&session->source);
    source_close(&session->agent);
}

/* The outcome's times are of no use if they include pauses, or lack the children of a program that
 * has not been waited for. */
static void add_outcome(struct session *session, const struct launch_outcome *outcome)
{
    struct profile_totals *totals = &session->result->progress.totals;
    if (totals->paused_ns)
        return;
    bool lacks_children = outcome->status < 0 && outcome->cpu_ns < totals->cpu_ns / 4 * 3;
    totals->kernel_ns = lacks_children ? 0 : outcome->kernel_ns;
    if (session->may_lack_time)
        totals->cpu_ns = MAX(totals->cpu_ns, outcome->cpu_ns);
}

/* The samples are made safe first, since naming may take long. */
static struct error *finish_profile(struct session *session, const struct launch_outcome *outcome)
{
    struct recorder_progress *progress = &session->result->progress;
    if (session->supervisor.has_program_ended && progress->thread_count)
        profile_write_note(session->writer, "processes that outlived the program were not followed "
                                            "past its end");
    add_outcome(session, outcome);
    profile_write_totals(session->writer, &progress->totals);
    TRY(profile_writer_flush(session->writer));

    interrupts_take(&session->supervisor.interrupts);
    session->options->observer.run.naming();
    recorder_name_frames(session->recorder);
    if (session->options->intervals.length_ns)
        return hand_over(session, session->writer);
    profile_write_end(session->writer, outcome->status);
    return profile_writer_flush(session->writer);
}

static struct error *finish(struct session *session)
{
    struct supervisor *supervisor = &session->supervisor;
    bool runs_on = !supervisor->has_program_ended && !supervisor->interrupts.is_insistent;
    struct launch_outcome outcome = supervisor->is_attached || runs_on
                                        ? supervisor_leave(supervisor)
                                        : supervisor_conclude(supervisor, session->writer);
    struct error *error = finish_profile(session, &outcome);
    if (error)
        return runs_on ? supervisor_outlast(supervisor, error) : error;
    if (runs_on && !supervisor->is_attached) {
        supervisor->observer->warning("the profile is finished; waiting for the program to end");
        supervisor_wait_to_end(supervisor);
        outcome = supervisor->has_program_ended ? launch_wait(&supervisor->launch) : outcome;
    }
    session->result->status = supervisor->is_attached ? 0 : supervisor_status(supervisor, &outcome);
    return NULL;
}

struct error *session_run(const struct session_options *options, struct session_result *result)
{
    *result = (struct session_result){.status = -1};
    AUTO(session_deinit)
    struct session session = {options, result, supervisor_idle(&options->observer.run)};
    TRY(prepare(&session));
    TRY(begin(&session));
    struct error *error = record(&session);
    stop(&session);
    return error ? supervisor_outlast(&session.supervisor, error) : finish(&session);
}
