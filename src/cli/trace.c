#include "trace/trace.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/runner.h"
#include "profile/writer.h"
#include "trace/patch/patcher.h"

enum { DEFAULT_CONTEXTS = 4000000, MOST_CONTEXTS = 1000000000 };
enum {
    OPTION_COUNTS = 256,
    OPTION_TIMELINE,
    OPTION_SLOWER_THAN,
    OPTION_PATCH,
    OPTION_PATCH_LIBRARY,
    OPTION_ONLY,
    OPTION_SKIP,
    OPTION_ONLY_LIBRARY,
    OPTION_SKIP_LIBRARY,
    OPTION_DEPTH,
    OPTION_MAX_CONTEXTS,
};

static uint32_t parse_count(const char *option, const char *argument,
                            const struct argp_state *state)
{
    char *end;
    long count = strtol(argument, &end, 10);
    if (*end || count < 1 || count > MOST_CONTEXTS)
        message_usage_error(state, "%s takes a whole number from 1 to %d, not '%s'", option,
                            MOST_CONTEXTS, argument);
    return count;
}

static uint64_t parse_duration(const char *argument, const struct argp_state *state)
{
    static const struct unit {
        const char *name;
        uint64_t ns;
    } units[] = {
        {"ns", 1}, {"us", MICROSECOND}, {"µs", MICROSECOND}, {"ms", MILLISECOND}, {"s", SECOND}};
    const double most_ns = 1e6 * SECOND;
    char *end;
    double amount = strtod(argument, &end);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double ns = amount * units[i].ns;
        if (strcmp(end + strspn(end, " "), units[i].name) == 0 && ns >= 1 && ns <= most_ns)
            return ns;
    }
    message_usage_error(state,
                        "--slower-than takes a time from 1ns to 1000000s with its unit, such as "
                        "500us, 30ms or 2s, not '%s'",
                        argument);
}

static void check_slower_than(const struct trace_options *options, const struct argp_state *state)
{
    if (options->mode == CHANNEL_COUNTS)
        message_usage_error(state, "--slower-than needs the clock, which --counts does not read");
    if (options->mode == CHANNEL_TIMELINE)
        message_usage_error(state,
                            "--timeline keeps every call, and --slower-than makes a timeline "
                            "of only the slow ones; give one of the two");
}

static void choose_mode(struct trace_options *options, enum channel_mode mode,
                        const struct argp_state *state)
{
    if (options->mode != CHANNEL_TIMES && options->mode != mode)
        message_usage_error(state, "--timeline needs the clock, which --counts does not read");
    options->mode = mode;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct trace_options *options = state->input;
    struct patcher *patcher = options->planner.context;
    switch (key) {
    case 'o':
        options->profile->path = runner_parse_path(argument, state);
        return 0;
    case OPTION_COUNTS:
        choose_mode(options, CHANNEL_COUNTS, state);
        return 0;
    case OPTION_TIMELINE:
        choose_mode(options, CHANNEL_TIMELINE, state);
        return 0;
    case OPTION_SLOWER_THAN:
        options->slower_than_ns = parse_duration(argument, state);
        return 0;
    case OPTION_PATCH:
        patcher->patches_programs = true;
        return 0;
    case OPTION_PATCH_LIBRARY:
        vector_push(&patcher->libraries, (struct library_choice){argument});
        return 0;
    case OPTION_ONLY:
        vector_push(&options->filter.functions.only, argument);
        return 0;
    case OPTION_SKIP:
        vector_push(&options->filter.functions.skipped, argument);
        return 0;
    case OPTION_ONLY_LIBRARY:
        vector_push(&options->filter.libraries.only, argument);
        return 0;
    case OPTION_SKIP_LIBRARY:
        vector_push(&options->filter.libraries.skipped, argument);
        return 0;
    case OPTION_DEPTH:
        options->filter.depth = parse_count("--depth", argument, state);
        return 0;
    case OPTION_MAX_CONTEXTS:
        options->most_contexts = parse_count("--max-contexts", argument, state);
        return 0;
    case ARGP_KEY_ARGS:
        options->argv = state->argv + state->next;
        return 0;
    case ARGP_KEY_END:
        if (options->slower_than_ns)
            check_slower_than(options, state);
        return 0;
    case ARGP_KEY_NO_ARGS:
        message_usage_error(state, "give a command to run");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void show_totals(const struct trace_options *options, const struct trace_result *result)
{
    const struct trace_totals *totals = &result->totals;
    AUTO_FREE char *timing =
        result->tracing.hook_cost_ps
            ? xformat("; hooks took %.0f ns a call, which is left out of the times",
                      result->tracing.hook_cost_ps / 1e3)
            : xstrdup(result->tracing.timing || options->mode == CHANNEL_COUNTS ? ""
                                                                                : "; no times");
    message("%" PRIu64 " call%s in %zu context%s and %zu thread%s, in %.2f s%s", totals->calls,
            plural(totals->calls), totals->context_count, plural(totals->context_count),
            totals->thread_count, plural(totals->thread_count),
            (double)result->duration_ns / SECOND, timing);
}

static void show_unpatched(const struct patcher *patcher)
{
    VECTOR_EACH(remark, &patcher->remarks)
        message("%s", *remark);
    VECTOR_EACH(choice, &patcher->libraries)
        if (!choice->has_matched)
            message("no library matched '%s'", choice->pattern);
}

static struct error *trace(const struct trace_options *options, const struct patcher *patcher,
                           int *status)
{
    struct guarded_file *profile = options->profile;
    TRY(runner_open_file(profile, profile->path, &profile_file_kind));
    struct trace_result result;
    struct error *error = trace_run(options, &result);
    if (!error) {
        TRY(runner_finish_file(profile));
        show_unpatched(patcher);
    }
    if (!error && result.totals.calls) {
        show_totals(options, &result);
        runner_show_next_step(profile->path, NULL);
    }
    if (result.status >= 0)
        *status = result.status;
    return error;
}

int command_trace(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"output", 'o', "FILE", 0,
         "Write the profile to FILE (default: " DEFAULT_PROFILE "); an existing profile is kept as "
         "FILE.old"},
        {"counts", OPTION_COUNTS, 0, 0, "Only count calls, which is faster"},
        {"timeline", OPTION_TIMELINE, 0, 0, "Also keep the start and end of each call"},
        {"slower-than", OPTION_SLOWER_THAN, "DURATION", 0,
         "Also keep each call that takes this long, such as 30ms"},
        {"patch", OPTION_PATCH, 0, 0, "Trace the calls of programs that have no hooks"},
        {"patch-library", OPTION_PATCH_LIBRARY, "FILE", 0,
         "Do that for the libraries that match this shell pattern"},
        {"max-contexts", OPTION_MAX_CONTEXTS, "N", 0,
         "Make room for N contexts (default: 4000000)"},
        {0, 0, 0, 0, "Filters, which take shell patterns and may be repeated:"},
        {"only", OPTION_ONLY, "FUNCTION", 0, "Keep only these functions"},
        {"skip", OPTION_SKIP, "FUNCTION", 0, "Leave these functions out"},
        {"only-library", OPTION_ONLY_LIBRARY, "FILE", 0, "Keep only these programs and libraries"},
        {"skip-library", OPTION_SKIP_LIBRARY, "FILE", 0, "Leave these programs and libraries out"},
        {"depth", OPTION_DEPTH, "N", 0, "Keep the outermost N frames of each stack"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "-- COMMAND [ARGUMENT...]",
        "Run a program, and count every call in all its threads and children. It takes the hooks "
        "of -finstrument-functions, -pg, -mfentry and -fpatchable-function-entry, or with --patch "
        "needs none.\v"
        "Ends as the program does; exits with 125 if backstay itself fails.\n\n"
        "Examples:\n"
        "  backstay trace -- ./built-with-hooks\n"
        "  backstay trace --patch --slower-than 30ms -- ./server\n"
        "  backstay trace --patch --counts -- gzip -k notes.txt"};
    struct guarded_file profile = {.path = DEFAULT_PROFILE};
    struct trace_options options = {
        .profile = &profile,
        .mode = CHANNEL_TIMES,
        .most_contexts = DEFAULT_CONTEXTS,
        .observer = runner_observer,
    };
    AUTO(patcher_deinit) struct patcher patcher = {&options.filter};
    options.planner = (struct trace_planner){patcher_plan, patcher_review, &patcher};
    argp_err_exit_status = memory_failure_status = STATUS_RUNNER_ERROR;
    command_parse(&argp, argc, argv, ARGP_IN_ORDER, &options);
    options.patches = patcher.patches_programs || patcher.libraries.count;
    patcher.times_calls = options.mode != CHANNEL_COUNTS;
    int status = STATUS_RUNNER_ERROR;
    message_outcome(trace(&options, &patcher, &status));
    guarded_file_deinit(&profile);
    trace_filter_deinit(&options.filter);
    return runner_end(status);
}
