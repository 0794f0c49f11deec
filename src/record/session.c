#include "record/session.h"

#include <poll.h>
#include <sys/resource.h>

#include "arch/host.h"
#include "base/clock.h"
#include "base/text.h"
#include "record/interrupts.h"
#include "record/launch.h"

static const uint64_t tick_ns = 500 * MILLISECOND;

struct session {
    const struct session_options *options;
    struct session_result *result;
    struct launch launch;
    struct interrupts interrupts;
    struct sampler *sampler;
    struct profile_writer *writer;
    struct recorder *recorder;
    bool has_program_ended, skips_downloads;
};

static void session_deinit(struct session *session)
{
    recorder_destroy(session->recorder);
    profile_writer_close(session->writer);
    sampler_close(session->sampler);
    interrupts_deinit(&session->interrupts);
    launch_deinit(&session->launch);
}

static char *command_line(char *const *argv)
{
    struct buffer line = {0};
    for (; *argv; argv++) {
        AUTO_FREE char *word = text_shell_quoted(*argv);
        buffer_bytes(&line, word, strlen(word));
        buffer_integer(&line, argv[1] ? ' ' : '\0', 1);
    }
    return (char *)line.bytes;
}

static bool on_download(void *context, const char *path, uint64_t done, uint64_t total)
{
    struct session *session = context;
    session->options->observer.download(path, done, total);
    session->skips_downloads |= interrupts_take(&session->interrupts);
    return !session->skips_downloads;
}

/* The program has been forked, so none of this reaches it. */
static struct error *harden_self(struct session *session)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    return interrupts_init(&session->interrupts);
}

static struct error *open_profile(struct session *session, uint64_t period_ns)
{
    session->result->origin = (struct profile_origin){
        .machine = host_arch->name,
        .sampler = "perf",
        .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
        .period_ns = period_ns,
        .sees_kernel = sampler_rings(session->sampler)->sees_kernel,
    };
    AUTO_FREE char *command = command_line(session->options->argv);
    struct profile_origin origin = session->result->origin;
    origin.command = command;
    TRY(profile_writer_open(session->options->profile_path, &origin, &session->writer));
    profile_write_metric(session->writer, &(struct profile_metric){"samples", "count"});
    return profile_writer_flush(session->writer);
}

static void before_suspend(void *context)
{
    struct session *session = context;
    if (session->sampler)
        recorder_let_go(session->recorder);
}

static struct error *prepare(struct session *session)
{
    const struct session_options *options = session->options;
    struct recorder_options recording = {SECOND / options->hertz, options->may_stop, on_download,
                                         session};
    TRY(error_wrap(perf_check_access(), "cannot sample"));
    TRY(error_wrap(perf_check_frequency(options->hertz), "cannot sample"));
    TRY(launch_init(&session->launch, options->argv));
    TRY(harden_self(session));
    TRY(error_wrap(sampler_open(session->launch.pid, recording.period_ns, &session->sampler),
                   "cannot sample"));
    TRY(open_profile(session, recording.period_ns));
    session->recorder = recorder_create(session->sampler, session->writer, &recording);
    session->interrupts.before_suspend = before_suspend;
    session->interrupts.context = session;
    return NULL;
}

/* Serves interrupts until the time comes or `fd`, which may be -1, is readable. Returns whether the
 * session goes on. */
static bool wait_until(struct session *session, uint64_t until_ns, int fd)
{
    struct interrupts *interrupts = &session->interrupts;
    struct pollfd watched[] = {
        {session->launch.exit_fd, POLLIN}, {interrupts->fd, POLLIN}, {fd, POLLIN}};
    uint64_t now_ns = clock_now_ns();
    struct timespec wait =
        clock_timespec(MAX(MIN(until_ns, interrupts->pass_on_ns), now_ns) - now_ns);
    ppoll(watched, COUNT_OF(watched), &wait, NULL);
    if (watched[1].revents)
        interrupts_take(interrupts);
    session->has_program_ended = watched[0].revents;
    if (!session->has_program_ended)
        interrupts_pass_on(interrupts, session->launch.pid);
    return !session->has_program_ended && !interrupts->is_insistent;
}

static struct error *record(struct session *session)
{
    TRY(profile_writer_publish(session->writer));
    uint64_t next_tick_ns = clock_now_ns() + tick_ns;
    while (wait_until(session, next_tick_ns, sampler_fd(session->sampler))) {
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

/* Returns the error. */
static struct error *outlast_program(struct session *session, struct error *error)
{
    AUTO_FREE char *warning =
        xformat("%s; the recording has ended, and the program runs on", error->message);
    session->options->observer.warning(warning);
    while (wait_until(session, clock_now_ns() + tick_ns, -1))
        continue;
    return error;
}

/* The samples are made safe first, since naming may take long. */
static struct error *finish(struct session *session)
{
    struct session_result *result = session->result;
    struct launch_outcome outcome = {.status = -1};
    if (session->has_program_ended)
        outcome = launch_wait(&session->launch);
    else
        profile_write_note(session->writer, "the recording was interrupted; the program ran on");
    if (session->has_program_ended && result->progress.thread_count)
        profile_write_note(session->writer, "processes that outlived the program were not followed "
                                            "past its end");
    result->progress.totals.kernel_ns = outcome.kernel_ns;
    profile_write_totals(session->writer, &result->progress.totals);
    TRY(profile_writer_flush(session->writer));

    interrupts_take(&session->interrupts);
    session->options->observer.naming();
    recorder_name_frames(session->recorder);
    profile_write_end(session->writer, outcome.status);
    TRY(profile_writer_flush(session->writer));
    result->status = outcome.status >= 0 ? outcome.status : 128 + session->interrupts.last_signal;
    return NULL;
}

struct error *session_run(const struct session_options *options, struct session_result *result)
{
    *result = (struct session_result){.status = -1};
    AUTO(session_deinit)
    struct session session = {options, result, {.exit_fd = -1, .channel = -1}, {.fd = -1}};
    TRY(prepare(&session));
    struct error *error = launch_release(&session.launch);
    if (error) {
        result->status = launch_wait(&session.launch).status;
        return error;
    }
    error = record(&session);
    recorder_stop(session.recorder, &result->progress);
    sampler_close(session.sampler);
    session.sampler = NULL;
    return error ? outlast_program(&session, error) : finish(&session);
}
