#include <signal.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "binary/names/running_kernel.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/record_options.h"
#include "cli/runner.h"
#include "profile/writer.h"
#include "view/feed.h"
#include "view/live.h"
#include "view/terminal.h"

enum { OPTION_WINDOW = 256 };
enum { DEFAULT_SECONDS = 60, MOST_SECONDS = 3600 };

/* The viewer keeps all stacks of the profile that it is fed, so the next one starts once that has
 * this size for each second of the window. */
enum { PROFILE_BYTES_PER_SECOND = 16 << 10 };

struct top_options {
    struct recording recording;
    struct input input;
    uint64_t window_ns;
    const char *save_path;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct top_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->recording;
        state->child_inputs[1] = state->child_inputs[2] = &options->input;
        return 0;
    case 'o':
        options->save_path = runner_parse_path(argument, state);
        return 0;
    case OPTION_WINDOW:
        options->window_ns = runner_parse_seconds("--window", argument, state);
        if (options->window_ns < SECOND || options->window_ns > MOST_SECONDS * SECOND)
            message_usage_error(state, "--window takes from 1 to %d seconds, not '%s'",
                                MOST_SECONDS, argument);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Exits if the command line is wrong. */
static void top_options_parse(struct top_options *options, int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"window", OPTION_WINDOW, "SECONDS", 0, "Show the last so many seconds (default: 60)"},
        {"output", 'o', "FILE", 0, "The name that the key S offers (default: " DEFAULT_PROFILE ")"},
        {0},
    };
    const struct argp_child children[] = {{&record_options_argp},
                                          input_parsers_with_originals[0],
                                          input_parsers_with_originals[1],
                                          {0}};
    const struct argp argp = {
        flags, parse, RECORD_OPTIONS_USAGE,
        "Record as 'backstay record' does, and show it live as 'backstay view' does. Nothing is "
        "written unless you press S. The key ? lists the keys.\v"
        "A program that top starts has a terminal of its own, which the key 9 shows. After q it "
        "runs on in yours; Ctrl-C goes to it. Ends as the program does, or after attaching exits "
        "with 0; 125 if backstay itself fails.\n\n"
        "Examples:\n"
        "  backstay top -p 4242\n"
        "  backstay top --wall --no-idle -- ./server",
        children};
    *options =
        (struct top_options){.window_ns = DEFAULT_SECONDS * SECOND, .save_path = DEFAULT_PROFILE};
    command_parse(&argp, argc, argv, ARGP_IN_ORDER, options);
    options->input.filter.is_for_several = true; /* what is to be left out may not have run yet */
}

static void top_options_deinit(struct top_options *options)
{
    scope_deinit(&options->recording.session.scope);
    input_deinit(&options->input);
}

/* What follows runs in the recorder's process. */

static struct sender {
    int socket;
    uint64_t largest_size;
    bool is_turning_over, is_unheard;
} sender;

static enum session_verdict review(void *context, const char *profile_path)
{
    (void)context;
    uint64_t size = feed_send(sender.socket, profile_path);
    sender.is_unheard = !size;
    if (sender.is_unheard)
        return SESSION_STOP;
    sender.is_turning_over = size >= sender.largest_size;
    return sender.is_turning_over ? SESSION_TURN_OVER : SESSION_GO_ON;
}

/* After --duration the program may run on, so the viewer is told of the end here. */
static struct error *take(void *context, const char *profile_path)
{
    (void)context;
    sender.is_unheard = !feed_send(sender.socket, profile_path);
    if (!sender.is_turning_over)
        shutdown(sender.socket, SHUT_WR);
    sender.is_turning_over = false;
    return NULL;
}

/* Once the user has quit, the terminal is the program's. */
static void warn(const char *text)
{
    if (!sender.is_unheard)
        runner_observer.warning(text);
}

static void ignore_progress(const struct recorder_progress *progress)
{
    (void)progress;
}

static void ignore_naming(void)
{
}

static int record(void *context, int socket)
{
    struct top_options *options = context;
    struct session_options *session = &options->recording.session;
    sender = (struct sender){socket, session->watching.count
                                         ? UINT64_MAX
                                         : options->window_ns / SECOND * PROFILE_BYTES_PER_SECOND};
    session->intervals = (struct session_intervals){SESSION_FOREVER, take, .review = review};
    session->observer = (struct session_observer){ignore_progress, runner_observer};
    session->observer.run.warning = warn;
    session->observer.run.naming = ignore_naming;
    AUTO(session_result_deinit) struct session_result result;
    message_outcome(session_run(session, &result));
    if (result.absence)
        message("nothing was recorded: %s", result.absence);
    job_spare_survivors();
    return runner_end(result.status >= 0 ? result.status : STATUS_RUNNER_ERROR);
}

static struct error *top(struct top_options *options, int *status)
{
    struct error *error = terminal_check();
    if (error)
        return error_advise(error, "use 'backstay record', and then 'backstay report'");
    struct session_options *session = &options->recording.session;
    struct live_options live = {
        .record = record,
        .context = options,
        .starts_program = session->argv,
        .window_ns = options->window_ns,
        .save_path = options->save_path,
        .filter = &options->input.filter,
        .originals = &options->input.originals,
        .tell = runner_observer.warning,
    };
    AUTO(job_deinit) struct job job;
    TRY(live_run(&live, &job));
    if (job.signal == SIGINT && session->argv) /* which must end a shell's loop */
        terminal_die_of(SIGINT);
    *status = job.signal == SIGINT ? STATUS_OK : job.status;
    return NULL;
}

int command_top(int argc, char **argv)
{
    int status = argp_err_exit_status = memory_failure_status = STATUS_RUNNER_ERROR;
    AUTO(top_options_deinit) struct top_options options;
    top_options_parse(&options, argc, argv);
    running_kernel_avoids_disk = true;
    message_outcome(top(&options, &status));
    return status;
}
