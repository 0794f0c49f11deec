#include <inttypes.h>

#include "analysis/load.h"
#include "analysis/redact.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/push_options.h"
#include "cli/runner.h"

enum { MOST_NOTES = 100 };

struct push {
    struct pyroscope *server;
    struct sender *sender;
};

/* A server has no place for notes, and each interval may repeat them. */
static void show_once(const char *note)
{
    static struct string_pool shown;
    size_t known = shown.strings.count;
    if (known <= MOST_NOTES && string_pool_number(&shown, note) == known)
        message("%s", known < MOST_NOTES ? note : "further notes are not shown");
}

static struct error *take_interval(void *context, const char *profile_path)
{
    struct push *push = context;
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_load(&profile, profile_path, PROFILE_WITHOUT_TIMELINE));
    redact_kernel_addresses(&profile);
    TRY(pyroscope_submit(push->server, &profile, push->sender));
    VECTOR_EACH(note, &profile.notes)
        show_once(*note);
    return NULL;
}

static void ignore_progress(const struct recorder_progress *progress)
{
    (void)progress;
}

static void show_fates(const uint64_t counts[FATES], const char *origin, uint64_t lost_samples)
{
    static const char *const reasons[FATES] = {
        [FATE_REFUSED] = "the server refused them",
        [FATE_CROWDED_OUT] = "the spool was full (see --spool)",
        [FATE_EXPIRED] = "they had waited for an hour",
        [FATE_LEFT_OVER] = "they were still waiting at the end",
    };
    uint64_t total = 0;
    for (size_t fate = 0; fate < FATES; fate++) {
        total += counts[fate];
        if (reasons[fate] && counts[fate])
            message("dropped %" PRIu64 " of the profiles: %s", counts[fate], reasons[fate]);
    }
    if (total)
        message("delivered %" PRIu64 " of %" PRIu64 " profile%s to %s; %" PRIu64 " samples lost",
                counts[FATE_DELIVERED], total, total == 1 ? "" : "s", origin, lost_samples);
}

static struct error *push(struct push_options *options, int *status)
{
    TRY(pyroscope_open(&options->server, &options->access));
    options->sender.courier = pyroscope_send;
    options->sender.context = &options->server;
    options->sender.warning = runner_observer.warning;
    struct push context = {&options->server, sender_create(&options->sender)};
    options->session.intervals.take = take_interval;
    options->session.intervals.context = &context;
    options->session.observer = (struct session_observer){ignore_progress, runner_observer};
    options->session.observer.run.warning = show_once;

    if (options->session.pid)
        runner_respect_terminal(options->session.pid);
    AUTO(session_result_deinit) struct session_result result;
    struct error *error = session_run(&options->session, &result);
    uint64_t counts[FATES];
    sender_finish(context.sender, counts);
    show_fates(counts, http_origin(options->server.http), result.progress.totals.lost_samples);
    if (result.status >= 0 && (options->session.argv || counts[FATE_DELIVERED]))
        *status = result.status;
    return error;
}

int command_push(int argc, char **argv)
{
    int status = argp_err_exit_status = memory_failure_status = STATUS_RUNNER_ERROR;
    AUTO(push_options_deinit) struct push_options options;
    push_options_parse(&options, argc, argv);
    message_outcome(push(&options, &status));
    return runner_end(status);
}
