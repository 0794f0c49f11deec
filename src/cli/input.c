#include "cli/input.h"

#include <math.h>

#include "analysis/load.h"
#include "base/clock.h"
#include "cli/arguments.h"
#include "cli/message.h"
#include "profile/writer.h"

enum {
    KEY_METRIC = 0x100,
    KEY_MAP,
    KEY_IGNORE_TIMES,
    KEY_SOURCE_ROOT,
    KEY_TIME,
    KEY_NO_IDLE,
    KEY_FRAMES,
    KEY_CALLEES,
    KEY_NO_INLINES,
    KEY_BY,
    KEY_FILTER /* and one for each further kind */
};

/* Steps over a number of seconds, which may end in `s` or `ms`. Without one, the time is 0. */
static uint64_t take_time(const char **text)
{
    const double most_seconds = 1e9;
    char *end;
    double number = strtod(*text, &end);
    if (!strspn(*text, "0123456789.") || !(number <= most_seconds))
        return 0;
    bool is_ms = strncmp(end, "ms", 2) == 0;
    *text = end + (is_ms ? 2 : *end == 's');
    return llround(number * (double)(is_ms ? MILLISECOND : SECOND));
}

static void parse_range(const struct argp_state *state, const char *argument, struct filter *filter)
{
    const char *at = argument;
    filter->from_ns = take_time(&at);
    bool has_dash = *at == '-';
    at += has_dash;
    bool has_end = *at;
    filter->until_ns = take_time(&at);
    if (!has_dash || *at || (has_end && filter->until_ns <= filter->from_ns))
        message_usage_error(state,
                            "--time takes seconds from the start, as in 1.5-2.25, 10- or -500ms, "
                            "the earlier first; not '%s'",
                            argument);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct input *input = state->input;
    struct filter *filter = &input->filter;
    switch (key) {
    case KEY_METRIC:
        filter->metric = argument;
        return 0;
    case KEY_TIME:
        parse_range(state, argument, filter);
        return 0;
    case KEY_NO_IDLE:
        filter->hides_idle = true;
        return 0;
    case KEY_FRAMES:
        filter->frames =
            argument_choice(state, "kind of frames", argument, frames_shown_names, FRAMES_CHOICES);
        filter->insists_on_frames = true;
        return 0;
    case KEY_CALLEES:
        vector_push(&filter->patterns[FILTER_FUNCTION], argument);
        filter->cuts_callers = true;
        return 0;
    case KEY_NO_INLINES:
        filter->folds_inlines = true;
        return 0;
    case KEY_BY:
        filter->grouping = argument_choice(state, "grouping", argument, grouping_names, GROUPINGS);
        return 0;
    case KEY_FILTER ... KEY_FILTER + FILTER_KINDS - 1:
        vector_push(&filter->patterns[key - KEY_FILTER], argument);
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
    case KEY_SOURCE_ROOT:
        vector_push(&input->originals.source_roots, argument);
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
    {"without", KEY_FILTER + FILTER_WITHOUT, "NAME", 0, "Leave out stacks that have this function"},
    {"binary", KEY_FILTER + FILTER_BINARY, "NAME", 0, "Only what ran in this binary or script"},
    {"time", KEY_TIME, "FROM-TO", 0, "Only these seconds of the run; either end can be left out"},
    {"no-idle", KEY_NO_IDLE, NULL, 0, "Leave out the wall time for which a thread slept"},
    {.doc = "How to show stacks:", .group = 11},
    INPUT_FRAMES_OPTION(KEY_FRAMES),
    {"callees", KEY_CALLEES, "NAME", 0, "Start each stack at this function, whoever called it"},
    {"no-inlines", KEY_NO_INLINES, NULL, 0, "Fold inlined functions into their callers"},
    {"by", KEY_BY, "WHAT", 0, "Add up by function (the default), line or binary"},
    {0},
};

static const struct argp_option originals_flags[] = {
    {"map", KEY_MAP, "FROM=TO", 0,
     "Look in the folder TO for the files that were in FROM (can be repeated)"},
    {"source-root", KEY_SOURCE_ROOT, "FOLDER", 0,
     "Look here for sources with relative paths, as Java's are (can be repeated)"},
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

struct error *input_load(struct input *input, enum profile_parts parts)
{
    struct error *error = profile_load(&input->profile, input->path, parts);
    if (error && error->code == ENOENT && strcmp(input->path, DEFAULT_PROFILE) == 0)
        return error_advise(error, "make one with 'backstay record -- COMMAND'");
    if (error && error->code == EACCES)
        return error_advise(error, "a profile is private to the user who made it");
    return error;
}

struct error *input_select(struct input *input, enum frames_shown frames)
{
    if (!input->filter.insists_on_frames)
        input->filter.frames = frames;
    return selection_init(&input->selection, &input->profile, &input->filter);
}

void input_deinit(struct input *input)
{
    selection_deinit(&input->selection);
    profile_deinit(&input->profile);
    filter_deinit(&input->filter);
    vector_deinit(&input->originals.maps);
    vector_deinit(&input->originals.source_roots);
}
