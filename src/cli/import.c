#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/words/figures.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/runner.h"
#include "import/import.h"
#include "profile/writer.h"

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct import_options *options = state->input;
    switch (key) {
    case 'o':
        if (!*argument || strcmp(argument, "-") == 0)
            message_usage_error(state, "give a file name for the profile");
        options->profile_path = argument;
        return 0;
    case ARGP_KEY_ARG:
        if (options->path)
            message_usage_error(state, "give one file, not both '%s' and '%s'", options->path,
                                argument);
        options->path = argument;
        return 0;
    case ARGP_KEY_NO_ARGS:
        message_usage_error(state, "give the file to import, or - for standard input");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void warn(const char *text)
{
    message("warning: %s", text);
}

static void do_nothing(int signal)
{
    (void)signal;
}

/* Ctrl-C is how a perf that writes to us is told to finish. A second one ends us too. */
static void outlast_one_interrupt(void)
{
    struct stat input;
    if (fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode))
        sigaction(
            SIGINT,
            &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART},
            NULL);
}

static struct error *run(const struct import_options *options)
{
    if (output_would_replace(options->profile_path, options->path))
        return error_new("cannot write %s: it is the file to import", options->profile_path);
    if (strcmp(options->path, "-") == 0)
        outlast_one_interrupt();
    struct import_result result;
    TRY(import_run(options, &result));
    struct figure count = figure_count(result.samples);
    if (result.has_walked)
        message("%s sample%s: %s whole stacks, %s lost", count.text, plural(result.samples),
                figure_percent(result.whole_samples, result.samples).text,
                figure_count(result.lost_samples).text);
    else if (*result.metric)
        message("%s %s%s in all", figure_in_unit(result.total, result.unit).text,
                result.unit == UNIT_COUNT ? "" : "of ", result.metric);
    else
        message("%s sample%s, with stacks as the file has them", count.text,
                plural(result.samples));
    runner_show_next_step(options->profile_path, NULL);
    return NULL;
}

int command_import(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"output", 'o', "PROFILE", 0,
         "Write the profile to PROFILE (default: " DEFAULT_PROFILE
         "); an existing profile is kept as "
         "PROFILE.old"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "FILE",
        "Make a profile of another tool's file: a perf.data, the text of 'perf script', pprof's or "
        "Callgrind's format, or folded stacks. All but a perf.data may be gzipped. A FILE of - is "
        "standard input.\v"
        "Examples:\n  perf record --call-graph dwarf -- ./my-program; backstay import perf.data\n"
        "  perf script | backstay import -\n  backstay import cpu.pprof -o cpu.data"};
    struct import_options options = {.profile_path = DEFAULT_PROFILE, .warn = warn};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    return message_outcome(run(&options));
}
