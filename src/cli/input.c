#include "cli/input.h"

#include "analysis/load.h"
#include "cli/message.h"
#include "profile/writer.h"

enum {
    KEY_METRIC = 0x100,
    KEY_MAP,
    KEY_IGNORE_TIMES,
    KEY_FILTER /* and one for each further kind */
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct input *input = state->input;
    switch (key) {
    case KEY_METRIC:
        input->filter.metric = argument;
        return 0;
    case KEY_FILTER ... KEY_FILTER + FILTER_KINDS - 1:
        vector_push(&input->filter.patterns[key - KEY_FILTER], argument);
        return 0;
    case ARGP_KEY_ARG:
        if (input->path)
            message_usage_error(state, "give one profile, not both '%s' and '%s'", input->path,
                                argument);
        input->path = argument;
        return 0;
    case ARGP_KEY_NO_ARGS:
        input->path = DEFAULT_PROFILE;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_originals(int key, char *argument, struct argp_state *state)
{
    struct input *input = state->input;
    switch (key) {
    case KEY_MAP:
        if (!strchr(argument, '='))
            message_usage_error(state, "--map takes FROM=TO, not '%s'", argument);
        vector_push(&input->originals.maps, argument);
        return 0;
    case KEY_IGNORE_TIMES:
        input->originals.ignores_times = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option flags[] = {
    {"metric", KEY_METRIC, "METRIC", 0,
     "What to count: samples, wall or alloc-bytes of a recording, calls or time of a trace, and so "
     "on (default: the first that the profile has)"},
    {"process", KEY_FILTER + FILTER_PROCESS, "PID|NAME", 0, "Only this process"},
    {"thread", KEY_FILTER + FILTER_THREAD, "TID|NAME", 0, "Only this thread"},
    {"function", KEY_FILTER + FILTER_FUNCTION, "NAME", 0,
     "Only stacks that have this function anywhere"},
    {0},
};

static const struct argp_option originals_flags[] = {
    {"map", KEY_MAP, "FROM=TO", 0,
     "Look in the folder TO for the files that were in FROM (can be repeated)"},
    {"ignore-times", KEY_IGNORE_TIMES, NULL, 0,
     "Show a file even if it is newer than the recording, unless its contents are known to differ"},
    {0},
};

static const struct argp filters = {flags, parse}, originals = {originals_flags, parse_originals};
static const char heading[] =
    "What to show (a filter can be repeated, and a NAME can have wildcards):";

const struct argp_child input_parsers[] = {{&filters, 0, heading, 10}, {0}};

const struct argp_child input_parsers_with_originals[] = {
    {&filters, 0, heading, 10},
    {&originals, 0, "Finding source files and binaries:", 20},
    {0},
};

struct error *input_open(struct input *input, enum profile_parts parts)
{
    struct error *error = profile_load(&input->profile, input->path, parts);
    if (error && error->code == ENOENT && strcmp(input->path, DEFAULT_PROFILE) == 0)
        return error_advise(error, "make one with 'backstay record -- COMMAND'");
    if (error && error->code == EACCES)
        return error_advise(error, "a profile is private to the user who made it");
    return error ?: selection_init(&input->selection, &input->profile, &input->filter);
}

void input_deinit(struct input *input)
{
    selection_deinit(&input->selection);
    profile_deinit(&input->profile);
    filter_deinit(&input->filter);
    vector_deinit(&input->originals.maps);
}
