#include "cli/record_options.h"

#include <errno.h>

#include "analysis/words/near_names.h"
#include "cli/message.h"
#include "cli/runner.h"
#include "cli/watch_options.h"

enum { OPTION_WALL = 256, OPTION_DELAY };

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

static void finish_options(struct recording *recording, const struct argp_state *state)
{
    const struct session_options *session = &recording->session;
    runner_check_target(session, state);
    if (session->scope.kind && session->watching.count)
        message_usage_error(
            state,
            "%s needs an agent, which is loaded as a program starts; give a command instead of %s",
            watch_plan_option(&session->watching), scope_option(&session->scope));
    if (recording->counts_wall && scope_is_by_cpu(&session->scope))
        message_usage_error(state, "--wall follows threads, and %s samples CPUs; use -p",
                            scope_option(&session->scope));
    if (!recording->counters.count)
        recording->counters = counters_default;
    if (recording->counts_wall)
        message_check_usage(state, counters_add_wall(&recording->counters));
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct recording *recording = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        *recording = (struct recording){
            {.counters = &recording->counters, .may_hold = true, .duration_ns = SESSION_FOREVER}};
        state->child_inputs[0] = &recording->session.watching;
        return 0;
    case 'e':
        parse_events(&recording->counters, argument, state);
        return 0;
    case OPTION_WALL:
        recording->counts_wall = true;
        return 0;
    case OPTION_DELAY:
        recording->session.delay_ns = runner_parse_seconds("--delay", argument, state);
        return 0;
    case ARGP_KEY_END:
        finish_options(recording, state);
        return 0;
    default:
        return runner_parse_session(key, argument, state, &recording->session);
    }
}

static const struct argp_option flags[] = {
    {"frequency", 'F', "HZ", 0,
     "Samples per second of CPU time (default: 999, or less with --all or --cgroup on over 8 "
     "CPUs)"},
    {"event", 'e', "EVENT,...", 0,
     "Sample these instead of CPU time, such as page-faults or cycles,instructions"},
    {"wall", OPTION_WALL, 0, 0, "Count all time, that of sleeping threads too"},
    RUNNER_SCOPE_OPTIONS,
    {"no-stop", RUNNER_NO_STOP, 0, 0,
     "Never hold a thread to read its memory; stacks over 64 KB then stay broken"},
    {"sampler", RUNNER_SAMPLER, "NAME", 0,
     "perf (perf_event_open), signal (a preloaded agent), or auto: perf where it is allowed"},
    {"delay", OPTION_DELAY, "SECONDS", 0, "Start recording after this long"},
    {"duration", RUNNER_DURATION, "SECONDS", 0, "Finish the profile after recording this long"},
    {0},
};

static const struct argp_child children[] = {{&watch_options_argp, 0, NULL, 2}, {0}};

const struct argp record_options_argp = {flags, parse, .children = children};
