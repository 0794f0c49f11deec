#include <inttypes.h>
#include <sys/utsname.h>

#include "analysis/load.h"
#include "analysis/redact.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/runner.h"
#include "push/pyroscope.h"
#include "record/session.h"

struct push_options {
    struct session_options session; /* without its functions */
    struct sender_options sender;   /* likewise */
    struct pyroscope server;        /* has its labels, and is not yet open */
    struct pyroscope_options access;
};

enum { DEFAULT_SECONDS = 15, MEGABYTE = 1 << 20, DEFAULT_MEGABYTES = 32 };
enum {
    OPTION_URL = 256,
    OPTION_NAME,
    OPTION_LABEL,
    OPTION_TOKEN,
    OPTION_TOKEN_FILE,
    OPTION_USER,
    OPTION_TENANT,
    OPTION_CA_FILE,
    OPTION_INTERVAL,
    OPTION_SPOOL,
    OPTION_TIMEOUT,
};

static const char blanks[] = " \t\r\n";

static char *trimmed(const char *text, size_t length)
{
    size_t start = MIN(strspn(text, blanks), length);
    while (length > start && strchr(blanks, text[length - 1]))
        length--;
    return memory_check(strndup(text + start, length - start));
}

/* Any user can read a command line. */
static char *take_url(char *argument)
{
    char *url = trimmed(argument, strlen(argument)), *end = strrchr(argument, '@');
    if (end)
        memset(argument, '*', end - argument);
    return url;
}

static void parse_label(struct pyroscope *server, const char *argument,
                        const struct argp_state *state)
{
    const char *sign = strchr(argument, '=');
    if (!sign)
        message_usage_error(state, "--label takes NAME=VALUE, not '%s'", argument);
    AUTO_FREE char *name = trimmed(argument, sign - argument);
    AUTO_FREE char *value = trimmed(sign + 1, strlen(sign + 1));
    message_check_usage(state, pyroscope_set_label(server, name, value));
}

static uint64_t parse_period(const char *flag, const char *argument, const struct argp_state *state)
{
    uint64_t ns = runner_parse_seconds(flag, argument, state);
    if (ns < SECOND / 10 || ns > 600 * SECOND)
        message_usage_error(state, "%s takes from 0.1 to 600 seconds, not '%s'", flag, argument);
    return ns;
}

static size_t parse_megabytes(const char *argument, const struct argp_state *state)
{
    char *end;
    double megabytes = strtod(argument, &end);
    if (*end || !(megabytes > 0 && megabytes <= MEGABYTE))
        message_usage_error(state, "--spool takes megabytes, such as 32, not '%s'", argument);
    return megabytes * MEGABYTE;
}

static char *program_name(const struct session_options *session)
{
    if (session->argv)
        return xstrdup(text_base_name(session->argv[0]));
    const struct scope *scope = &session->scope;
    if (scope_is_by_cpu(scope))
        return xstrdup(scope->kind == SCOPE_CGROUP ? text_base_name(scope->cgroup) : "machine");
    char name[TASK_NAME_SIZE + 1] = "";
    AUTO_FREE char *path = xformat("/proc/%d/comm", scope->pids.items[0]);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    return file && fgets(name, sizeof name, file) ? trimmed(name, strlen(name)) : xstrdup("");
}

static void offer_label(struct pyroscope *server, const char *name, const char *value,
                        const struct argp_state *state)
{
    VECTOR_EACH(label, &server->labels)
        if (strcmp(label->name, name) == 0)
            return;
    AUTO_FREE char *printable = text_printable(*value ? value : "unknown");
    message_check_usage(state, pyroscope_set_label(server, name, printable));
}

static void conclude(struct push_options *options, const struct argp_state *state)
{
    if (!options->access.url)
        message_usage_error(state, "give the server with --url, such as http://localhost:4040");
    runner_check_target(&options->session, state);
    VECTOR_EACH(label, &options->server.labels)
        if (strcmp(label->name, "cgroup") == 0 && scope_is_by_cpu(&options->session.scope))
            message_usage_error(state, "%s sets the label cgroup itself",
                                scope_option(&options->session.scope));
    struct utsname system = {0};
    uname(&system);
    AUTO_FREE char *program = program_name(&options->session);
    offer_label(&options->server, "service_name", program, state);
    offer_label(&options->server, "hostname", system.nodename, state);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct push_options *options = state->input;
    switch (key) {
    case OPTION_URL:
        free(options->access.url);
        options->access.url = take_url(argument);
        return 0;
    case OPTION_NAME:
        message_check_usage(state, pyroscope_set_label(&options->server, "service_name", argument));
        return 0;
    case OPTION_LABEL:
        parse_label(&options->server, argument, state);
        return 0;
    case OPTION_TOKEN: /* it would otherwise be short for the next */
        message_usage_error(
            state, "any user can read a command line; put the token in " CREDENTIALS_VARIABLE
                   ", or give --token-file");
    case OPTION_TOKEN_FILE:
        options->access.token_path = argument;
        return 0;
    case OPTION_USER:
        options->access.user = argument;
        return 0;
    case OPTION_TENANT:
        options->access.tenant = argument;
        return 0;
    case OPTION_CA_FILE:
        options->access.authorities_path = argument;
        return 0;
    case OPTION_SPOOL:
        options->sender.spool_size = parse_megabytes(argument, state);
        return 0;
    case OPTION_TIMEOUT:
        options->sender.timeout_ns = parse_period("--timeout", argument, state);
        return 0;
    case OPTION_INTERVAL:
        options->session.intervals.length_ns = parse_period("--interval", argument, state);
        return 0;
    case ARGP_KEY_END:
        conclude(options, state);
        return 0;
    default:
        return runner_parse_session(key, argument, state, &options->session);
    }
}

static const struct argp_option flags[] = {
    {.doc = "The server:"},
    {"url", OPTION_URL, "URL", 0, "Where it is, such as http://localhost:4040"},
    {"name", OPTION_NAME, "SERVICE", 0, "The label service_name (default: the program's name)"},
    {"label", OPTION_LABEL, "NAME=VALUE", 0, "Add a label to every profile (can be repeated)"},
    {"token", OPTION_TOKEN, "TOKEN", OPTION_HIDDEN},
    {"token-file", OPTION_TOKEN_FILE, "FILE", 0,
     "Read the access token from FILE instead of the environment variable " CREDENTIALS_VARIABLE},
    {"user", OPTION_USER, "USER", 0, "Send the token as this user's password"},
    {"tenant", OPTION_TENANT, "ID", 0, "The tenant, for a server that has several"},
    {"ca-file", OPTION_CA_FILE, "FILE", 0, "Trust these certificates instead of the system's"},
    {"spool", OPTION_SPOOL, "MB", 0, "Memory for profiles that wait for the server (default: 32)"},
    {"timeout", OPTION_TIMEOUT, "SECONDS", 0,
     "Wait this long for an answer, and for the spool to empty at the end (default: 15)"},
    {.doc = "The recording:"},
    {"interval", OPTION_INTERVAL, "SECONDS", 0, "The length of each profile (default: 15)"},
    {"frequency", 'F', "HZ", 0,
     "Samples per second of CPU time (default: 999, or less with --all or --cgroup on over 8 "
     "CPUs)"},
    RUNNER_SCOPE_OPTIONS,
    {"duration", RUNNER_DURATION, "SECONDS", 0, "Stop recording after this long"},
    {"no-stop", RUNNER_NO_STOP, 0, 0,
     "Never hold a thread to read its memory; stacks over 64 KB then stay broken"},
    {"sampler", RUNNER_SAMPLER, "NAME", 0, "auto, perf or signal, as for 'backstay record'"},
    {0},
};

/* Exits if the command line is wrong. Blots out the credentials of a URL in it. */
static void push_options_parse(struct push_options *options, int argc, char **argv)
{
    static const struct argp argp = {
        flags, parse,
        "--url URL -- COMMAND [ARGUMENT...]\n--url URL (-p PID,... | --cgroup PATH | --all)",
        "Sample a program for as long as it runs, and send its profiles to a Pyroscope server.\v"
        "Ends as the program does, or exits with 125 if backstay itself fails. After attaching, it "
        "exits with 0 if any profile was delivered.\n\n"
        "Examples:\n"
        "  backstay push --url http://localhost:4040 --name shop -- ./server\n"
        "  backstay push --url http://localhost:4040 -F 99 -p 4242"};
    *options = (struct push_options){
        .session = {.counters = &counters_default,
                    .may_hold = true,
                    .duration_ns = SESSION_FOREVER,
                    .intervals.length_ns = DEFAULT_SECONDS * SECOND},
        .sender = {.spool_size = (size_t)DEFAULT_MEGABYTES * MEGABYTE,
                   .timeout_ns = DEFAULT_SECONDS * SECOND},
    };
    command_parse(&argp, argc, argv, ARGP_IN_ORDER, options);
}

static void push_options_deinit(struct push_options *options)
{
    pyroscope_deinit(&options->server);
    free(options->access.url);
    scope_deinit(&options->session.scope);
}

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

    runner_respect_terminal(&options->session.scope);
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
