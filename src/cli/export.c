#include "export/export.h"

#include "analysis/redact.h"
#include "analysis/words/figures.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "profile/writer.h"

enum { KEY_NO_SOURCE = 0x200, KEY_BY_THREAD, KEY_ARGUMENTS };

struct options {
    struct input input;
    const char *format;
    const char *output_path;
    bool omits_source, shows_tasks, keeps_arguments;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = &options->input;
        return 0;
    case 'f':
        options->format = argument;
        return 0;
    case 'o':
        options->output_path = argument;
        return 0;
    case KEY_BY_THREAD:
        options->shows_tasks = true;
        return 0;
    case KEY_ARGUMENTS:
        options->keeps_arguments = true;
        return 0;
    case KEY_NO_SOURCE:
        options->omits_source = true;
        return 0;
    case ARGP_KEY_END:
        if (!options->format && options->output_path) {
            const char *dot = strrchr(text_base_name(options->output_path), '.');
            options->format = dot ? dot + 1 : NULL;
        }
        if (!options->format)
            message_usage_error(state, "give a --format, or an output such as -o page.html");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Most formats have no place for these words. */
static void warn_of_gaps(const struct input *input, const struct export_format *format)
{
    const struct profile *profile = &input->profile;
    if (*profile->damage)
        message("warning: %s is damaged: %s; exporting what comes before it", input->path,
                profile->damage);
    else if (!profile->is_finished)
        message("warning: %s is cut short: its recorder was killed or is still running",
                input->path);
    if (format->parts == PROFILE_WITH_TIMELINE && profile->tracing.dropped_calls)
        message("warning: the timeline of %s lacks %s of the calls", input->path,
                figure_count(profile->tracing.dropped_calls).text);
    VECTOR_EACH(sample, &input->selection.profile->samples)
        if (sample->weight && selection_keeps(&input->selection, sample))
            return;
    const struct profile_metric *metric = selection_metric(&input->selection);
    message("warning: %s has no %s%s", input->path,
            metric_is_of_calls(metric) ? metric->name : "samples",
            input->selection.metric_weight ? " that pass all the filters" : "");
}

static struct error *run(struct options *options)
{
    struct input *input = &options->input;
    const struct export_format *format;
    TRY(export_find_format(options->format, &format));
    if (options->output_path && output_would_replace(options->output_path, input->path))
        return error_new("cannot write %s: it is the profile itself", options->output_path);
    TRY(export_check_path(options->output_path));
    TRY(input_load(input, format->parts));
    redact_kernel_addresses(&input->profile);
    if (!options->keeps_arguments)
        redact_arguments(&input->profile);
    TRY(input_select(input, format->frames));
    warn_of_gaps(input, format);
    size_t files = 0;
    struct export_source source = {&input->selection, options->shows_tasks, options->omits_source,
                                   input->originals, &files};
    TRY(export_write(format, &source, options->output_path));
    message_embedded_source(files);
    return NULL;
}

int command_export(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"format", 'f', "FORMAT", 0,
         "folded, svg, html, pprof, speedscope, firefox, callgrind or chrome (default: the "
         "extension of OUT)"},
        {"output", 'o', "OUT", 0, "Where to write (default: standard output)"},
        {"no-source", KEY_NO_SOURCE, NULL, 0, "Leave source text out of an html page"},
        {"arguments", KEY_ARGUMENTS, NULL, 0,
         "Include the program's arguments, which may hold secrets"},
        INPUT_BY_THREAD_OPTION(KEY_BY_THREAD),
        {0},
    };
    static const struct argp argp = {
        flags, parse, "[FILE]",
        "Write a profile as a flame graph, or for another tool. FILE defaults to " DEFAULT_PROFILE
        ".\vExamples:\n  backstay export -o flame.html\n"
        "  backstay export --format folded --thread 'worker*'",
        input_parsers_with_originals};
    struct options options = {0};
    command_parse(&argp, argc, argv, 0, &options);
    int status = message_outcome(run(&options));
    input_deinit(&options.input);
    return status;
}
