#include "record/session.h"

#include "arch/host.h"
#include "base/clock.h"
#include "launch/attached.h"
#include "launch/control.h"
#include "linux/rlimits.h"
#include "record/sources.h"

static const uint64_t tick_ns = 500 * MILLISECOND;

static const char lack_of_descriptors[] =
    "the recorder ran short of file descriptors, which can break stacks; raise 'ulimit -Hn'";

struct session {
    const struct session_options *options;
    struct session_result *result;
    struct supervisor supervisor;
    struct sources sources;
    struct profile_writer *writer;
    struct recorder *recorder;
    uint64_t resume_ns; /* when the first pause ends; UINT64_MAX once it has */
    uint64_t end_ns;
    uint64_t turn_ns;              /* when the interval ends, or UINT64_MAX */
    struct profile_totals earlier; /* of the intervals before it */
    uint64_t counted_cpu_ns;       /* by the source, in the end */
    bool may_lack_threads;         /* in that count */
    bool has_lacked_descriptors, has_had_survivors;
    uint64_t ticks;
};

static void session_deinit(struct session *session)
{
    recorder_destroy(session->recorder);
    profile_writer_close(session->writer);
    sources_close(&session->sources);
    close_indirect(&session->supervisor.request_fd);
    supervisor_deinit(&session->supervisor);
}

static struct error *open_profile(struct session *session, uint64_t period_ns)
{
    session->result->origin = (struct profile_origin){
        .machine = host_arch->name,
        .sampler = session->sources.sampler.name,
        .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
        .period_ns = period_ns,
        .sees_kernel = session->sources.sampler.sees_kernel,
        .is_tick_bound = session->sources.sampler.is_tick_bound,
    };
    const struct session_options *options = session->options;
    AUTO_FREE char *command = options->argv ? supervisor_command_line(options->argv)
                                            : attached_command_line(&options->scope);
    struct profile_origin origin = session->result->origin;
    origin.command = command;
    origin.command_is_path = scope_is_by_cpu(&options->scope);
    if (options->profile)
        session->writer = profile_writer_open_guarded(options->profile, &origin);
    else
        TRY(profile_writer_open_in_memory(&origin, &session->writer));
    VECTOR_EACH(note, &session->sources.notes)
        profile_write_note(session->writer, *note);
    struct watch_metrics watched = watch_plan_metrics(&options->watching);
    for (size_t i = 0; i < watched.count; i++) {
        struct profile_metric metric = watch_plan_describe(&options->watching, watched.all[i]);
        profile_write_metric(session->writer, &metric);
    }
    const struct counters *counters = options->counters;
    for (size_t i = 0; i < counters->count; i++) {
        struct profile_metric metric = counter_metric(&counters->all[i]);
        profile_write_metric(session->writer, &metric);
    }
    return profile_writer_flush(session->writer);
}

/* Other notes can wait for the report. */
static void warn_of_missing_language(void *supervisor, const char *note)
{
    if (strstr(note, LANGUAGE_MISSING_WORDS))
        ((const struct supervisor *)supervisor)->observer->warning(note);
}

static struct error *prepare(struct session *session)
{
    const struct session_options *options = session->options;
    TRY(sources_open(&session->sources, options, &session->supervisor));
    struct recorder_options recording = {session->sources.period_ns,
                                         options->may_hold,
                                         {supervisor_on_download, .context = &session->supervisor},
                                         options->counters};
    if (options->intervals.length_ns) /* a download would hold up the samples */
        unsetenv("DEBUGINFOD_URLS");
    else
        session->supervisor.request_fd = control_listen(options->profile->path);
    if (!options->intervals.length_ns) /* else their taker shows all notes */
        recording.listener.note = warn_of_missing_language;
    if (session->supervisor.request_fd < 0 && options->delay_ns == SESSION_FOREVER)
        return error_from_errno("nothing could resume the recording to %s", options->profile->path);
    TRY(open_profile(session, recording.period_ns));
    recording.watching = sources_watching(&session->sources, &options->watching);
    session->recorder = recorder_create(&session->sources.sampler, session->writer, &recording);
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
        recorder_adopt(session->recorder, &options->scope);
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

/* For a profile whose frames have their names. */
static struct error *hand_over(struct session *session, struct profile_writer *writer)
{
    const struct session_intervals *intervals = &session->options->intervals;
    struct profile_totals totals =
        profile_totals_since(&session->earlier, &session->result->progress.totals);
    if (!totals.duration_ns && !intervals->review) /* the program had ended before the last turn */
        return NULL;
    session->earlier = session->result->progress.totals;
    profile_write_totals(writer, intervals->review ? &session->earlier : &totals);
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

/* Each second at first, and then every two. */
static struct error *review(struct session *session)
{
    const struct session_intervals *intervals = &session->options->intervals;
    enum { FIRST_TICKS = 12 };
    uint64_t tick = session->ticks++;
    if (!intervals->review || tick % (tick < FIRST_TICKS ? 2 : 4))
        return NULL;
    recorder_name_so_far(session->recorder);
    TRY(profile_writer_flush(session->writer));
    enum session_verdict verdict =
        intervals->review(intervals->context, profile_writer_path(session->writer));
    if (verdict == SESSION_STOP)
        session->end_ns = 0;
    return verdict == SESSION_TURN_OVER ? turn_over(session) : NULL;
}

/* Much then fails quietly, or as if a file were gone. */
static void check_descriptors(struct session *session)
{
    if (session->has_lacked_descriptors || !rlimits_lack_descriptors())
        return;
    session->has_lacked_descriptors = true;
    session->options->observer.run.warning(lack_of_descriptors);
}

/* What was attached to can end and leave its work to others, as a daemon does that forks anew.
 * Returns whether the recording goes on. */
static bool follow_survivor(struct session *session)
{
    pid_t pid = supervisor_may_watch_another(&session->supervisor)
                    ? recorder_find_survivor(session->recorder)
                    : 0;
    if (pid && !session->has_had_survivors)
        session->options->observer.run.warning(
            "what -p named has ended; recording its descendants until they end too, or Ctrl-C");
    session->has_had_survivors |= pid;
    return pid && supervisor_watch_another(&session->supervisor, pid);
}

static struct error *record(struct session *session)
{
    struct supervisor *supervisor = &session->supervisor;
    TRY(profile_writer_publish(session->writer));
    uint64_t next_tick_ns = clock_now_ns() + tick_ns, wake_ns = 0;
    while ((supervisor_wait(supervisor, wake_ns, session->sources.sampler.fd) ||
            follow_survivor(session)) &&
           clock_now_ns() < session->end_ns) {
        if (supervisor->has_request)
            control_serve(supervisor->request_fd, carry_out, session);
        if (clock_now_ns() >= session->resume_ns)
            set_paused(session, false);
        if (clock_now_ns() >= next_tick_ns) {
            check_descriptors(session);
            TRY(recorder_tick(session->recorder, &session->result->progress));
            session->options->observer.progress(&session->result->progress);
            TRY(review(session));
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
    recorder_stop(session->recorder, end_watch_time_ns(&session->supervisor.end),
                  &session->result->progress);
    check_descriptors(session);
    session->may_lack_threads = session->sources.sampler.misses_threads;
    session->counted_cpu_ns =
        session->sources.sampler.count(session->sources.sampler.context).cpu_ns;
    if (session->sources.sampler.explain_absence)
        session->result->absence =
            session->sources.sampler.explain_absence(session->sources.sampler.context);
    sources_close(&session->sources);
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
    /* No source follows a process through its exit, or into a set-user-ID program. */
    uint64_t uncounted_ns = outcome->cpu_ns - MIN(session->counted_cpu_ns, outcome->cpu_ns);
    if (outcome->status >= 0 || session->may_lack_threads)
        totals->cpu_ns += uncounted_ns;
    if (outcome->status >= 0 && !session->may_lack_threads)
        totals->unfollowed_ns = uncounted_ns;
}

/* The samples are made safe first, since naming may take long. */
static struct error *finish_profile(struct session *session, const struct launch_outcome *outcome)
{
    struct recorder_progress *progress = &session->result->progress;
    if (session->supervisor.has_program_ended && progress->thread_count)
        profile_write_note(session->writer, "processes that outlived the program were not followed "
                                            "past its end");
    if (session->has_lacked_descriptors)
        profile_write_note(session->writer, lack_of_descriptors);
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

/* Whoever waits for the profile of a phase need not wait for the program. A failure here recurs
 * when the file's owner finishes it. */
static void outwait_program(struct session *session)
{
    struct guarded_file *profile = session->options->profile;
    struct error *error = profile ? guarded_file_finish(profile) : NULL;
    if (!error)
        session->supervisor.observer->warning(
            "the profile is finished; waiting for the program to end");
    error_free(error);
    supervisor_wait_to_end(&session->supervisor);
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
        return supervisor->interrupts.is_insistent
                   ? error
                   : supervisor_wait_after_failure(supervisor, error);
    if (runs_on && !supervisor->is_attached) {
        outwait_program(session);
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
    TRY(rlimits_advise(prepare(&session)));
    TRY(begin(&session));
    struct error *error = record(&session);
    stop(&session);
    return error ? supervisor_wait_after_failure(&session.supervisor, error) : finish(&session);
}
