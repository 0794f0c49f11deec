#include "cli/record_options.h"

#include <errno.h>

#include "analysis/near_names.h"
#include "cli/message.h"
#include "cli/runner.h"
#include "cli/watch_options.h"
#include "profile/writer.h"

enum {
    OPTION_HTML = 256,
    OPTION_NO_SOURCE,
    OPTION_NO_STOP,
    OPTION_SAMPLER,
    OPTION_WALL,
    OPTION_DELAY,
    OPTION_PAUSED,
    OPTION_DURATION,
    OPTION_OUTLAST,
};

static void offer_name(void *near, const char *name)
{
    near_names_offer(near, name);
}

static void parse_event(struct counters *counters, const char *name, const struct argp_state *state)
{
    struct error *error = counters_add(counters, name);
    if (!error)
        return;
    struct near_names near = {.wanted = name};
    if (error->code == ENOENT)
        counter_each_name(offer_name, &near);
    AUTO_FREE char *names = near_names_text(&near);
    message_check_usage(state, near.count ? error_advise(error, "nearest: %s", names) : error);
}

static void parse_events(struct counters *counters, const char *list,
                         const struct argp_state *state)
{
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " \t\r\n");
        if (*name)
            parse_event(counters, name, state);
    }
    if (!counters->count)
        message_usage_error(state, "-e takes the names of events; 'backstay doctor' lists some");
}

static void conclude(struct record_options *options, const struct argp_state *state)
{
    const struct session_options *session = &options->session;
    runner_check_target(session, state);
    if (session->pid && session->watching.count)
        message_usage_error(
            state,
            "%s needs an agent, which is loaded as a program starts; give a command instead of -p",
            watch_plan_option(&session->watching));
    if (options->page_path && strcmp(options->page_path, options->profile_path) == 0)
        message_usage_error(state, "the page and the profile need different files");
    if (!options->counters.count)
        options->counters = counters_default;
    if (options->counts_wall)
        message_check_usage(state, counters_add_wall(&options->counters));
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct record_options *options = state->input;
    switch (key) {
    case 'o':
        options->profile_path = runner_parse_path(argument, state);
        return 0;
    case 'F':
        options->session.hertz = runner_parse_hertz(argument, state);
        return 0;
    case 'e':
        parse_events(&options->counters, argument, state);
        return 0;
    case 'p':
        if (options->session.pid)
            message_usage_error(state, "give -p only once");
        options->session.pid = runner_parse_pid(argument, state);
        return 0;
    case OPTION_WALL:
        options->counts_wall = true;
        return 0;
    case OPTION_DELAY:
        options->session.delay_ns = runner_parse_seconds("--delay", argument, state);
        return 0;
    case OPTION_PAUSED:
        options->session.delay_ns = SESSION_FOREVER;
        return 0;
    case OPTION_DURATION:
        options->session.duration_ns = runner_parse_seconds("--duration", argument, state);
        return 0;
    case OPTION_HTML:
        options->page_path = runner_parse_path(argument, state);
        return 0;
    case OPTION_NO_SOURCE:
        options->omits_source = true;
        return 0;
    case OPTION_NO_STOP:
        options->session.may_hold = false;
        return 0;
    case OPTION_SAMPLER:
        options->session.sampler = runner_parse_sampler(argument, state);
        return 0;
    case OPTION_OUTLAST:
        runner_outlast(runner_parse_pid(argument, state));
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->session.watching;
        return 0;
    case ARGP_KEY_ARGS:
        options->session.argv = state->argv + state->next;
        return 0;
    case ARGP_KEY_END:
        conclude(options, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

void record_options_parse(struct record_options *options, int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"output", 'o', "FILE", 0,
         "Write the profile to FILE (default: " DEFAULT_PROFILE "); an existing profile is kept as "
         "FILE.old"},
        {"frequency", 'F', "HZ", 0, "Samples per second of CPU time (default: 999)"},
        {"event", 'e', "EVENT,...", 0,
         "Sample these instead of CPU time, such as page-faults or cycles,instructions"},
        {"wall", OPTION_WALL, 0, 0, "Count all time, that of sleeping threads too"},
        {"pid", 'p', "PID", 0, "Record a running process, until it ends or you type Ctrl-C"},
        {"html", OPTION_HTML, "PAGE", 0, "Also write a page to explore in a browser"},
        {"no-source", OPTION_NO_SOURCE, 0, 0, "Leave source text out of that page"},
        {"no-stop", OPTION_NO_STOP, 0, 0,
         "Never hold a thread to read its memory; stacks over 64 KB then stay broken"},
        {"sampler", OPTION_SAMPLER, "NAME", 0,
         "perf (perf_event_open), signal (a preloaded agent), or auto: perf where it is allowed"},
        {.doc = "One phase only:"},
        {"delay", OPTION_DELAY, "SECONDS", 0, "Start recording after this long"},
        {"paused", OPTION_PAUSED, 0, 0, "Start recording at 'backstay resume'"},
        {"duration", OPTION_DURATION, "SECONDS", 0, "Finish the profile after recording this long"},
        {RUNNER_OUTLAST_OPTION, OPTION_OUTLAST, "PID", OPTION_HIDDEN},
        {0},
    };
    static const struct argp_child children[] = {{&watch_options_argp, 0, NULL, 2}, {0}};
    static const struct argp argp = {
        flags, parse, "-- COMMAND [ARGUMENT...]\n-p PID",
        "Run a program, or attach to one, and sample the stacks of all its threads and children.\v"
        "Ends as the program does, or with -p exits with 0; 125 if backstay itself fails.\n\n"
        "Examples:\n"
        "  backstay record --html page.html -- ./my-program\n"
        "  backstay record --wall --duration 10 -p 4242\n"
        "  backstay record --heap --locks --io -- ./my-program",
        children};
    *options = (struct record_options){
        .profile_path = DEFAULT_PROFILE,
        .session = {.counters = &options->counters,
                    .may_hold = true,
                    .duration_ns = SESSION_FOREVER},
    };
    if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, options) == ENOMEM)
        memory_check(NULL);
}
