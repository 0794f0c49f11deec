#include "export/annotate.h"
#include "analysis/bounds.h"

#include <fnmatch.h>

#include "base/output.h"
#include "base/text.h"
#include "binary/debug/demangle.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "profile/writer.h"

enum { KEY_JSON = 0x200, KEY_ONLY, KEY_ALL, KEY_BINARY };

struct options {
    struct input input;
    const char *function, *binary;
    struct annotate_options shown;
    bool is_json;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    static const char *const parts[] = {"source", "code"};
    struct options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = &options->input;
        return 0;
    case KEY_JSON:
        options->is_json = true;
        return 0;
    case KEY_ONLY:
        options->shown.shows_code =
            argument_choice(state, "part", argument, parts, COUNT_OF(parts));
        options->shown.shows_source = !options->shown.shows_code;
        return 0;
    case KEY_ALL:
        options->shown.shows_all = true;
        return 0;
    case KEY_BINARY:
        options->binary = argument;
        return 0;
    case ARGP_KEY_ARG:
        if (options->function)
            return ARGP_ERR_UNKNOWN;
        options->function = argument;
        return 0;
    case ARGP_KEY_END:
        if (!options->function)
            message_usage_error(state, "give the name of a function");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Finds functions as --function does. A symbol as other tools print it will do too. */
static struct error *find_functions(const struct profile *profile, const char *name,
                                    struct filter *filter, struct selection *found)
{
    vector_push(&filter->patterns[FILTER_FUNCTION], name);
    struct error *error = selection_init(found, profile, filter);
    if (!error)
        return NULL;
    AUTO_FREE char *plain = demangle(name);
    filter->patterns[FILTER_FUNCTION].items[0] = plain;
    selection_deinit(found);
    struct error *again = selection_init(found, profile, filter);
    error_free(again ?: error);
    return again ? error : NULL;
}

static bool is_in_binary(const struct profile *profile, uint32_t function, const char *pattern)
{
    const char *path = profile->binaries.items[profile->functions.items[function].binary].path;
    return !pattern || fnmatch(pattern, path, 0) == 0 ||
           fnmatch(pattern, text_base_name(path), 0) == 0;
}

static int compare_annotations(const void *left, const void *right)
{
    const struct annotation *a = left, *b = right;
    if (a->cost.total != b->cost.total)
        return COMPARE(b->cost.total, a->cost.total);
    return strcmp(a->name, b->name) ?: strcmp(a->binary, b->binary);
}

static struct error *annotate_all(const struct options *options, struct annotator *annotator,
                                  struct annotate_report *report)
{
    const struct profile *profile = &options->input.profile;
    AUTO(filter_deinit) struct filter filter = {0};
    AUTO(selection_deinit) struct selection found = {0};
    TRY(find_functions(profile, options->function, &filter, &found));
    bool has_any = false;
    uint64_t size = 0;
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        if (!found.matches[FILTER_FUNCTION][i] || annotator_first(annotator, i) != i ||
            !is_in_binary(profile, i, options->binary))
            continue;
        has_any = true;
        struct annotation annotation;
        annotator_annotate(annotator, i, &annotation);
        size += annotation_written_size(&annotation);
        if (annotation.instructions.count)
            vector_push(&report->annotations, annotation);
        else
            annotation_deinit(&annotation);
        TRY(bounds_check_output(profile, size, "name fewer functions"));
    }
    if (!has_any)
        return error_new("'%s' is in the profile, but in no binary that matches '%s'",
                         options->function, options->binary);
    if (!report->annotations.count)
        return error_new("'%s' has no %s that pass the filters", options->function,
                         report->overview.metric);
    vector_sort(&report->annotations, compare_annotations);
    return NULL;
}

static struct error *write_report(const struct options *options,
                                  const struct annotate_report *report)
{
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, NULL, 0));
    struct report_layout layout = argument_default_layout();
    if (options->is_json)
        annotate_write_json(output.stream, report);
    else
        annotate_write_text(output.stream, report, &layout);
    return output_commit(&output);
}

static struct error *run(struct options *options)
{
    struct input *input = &options->input;
    TRY(input_open(input, PROFILE_WITHOUT_TIMELINE));
    struct annotate_report report = {options->shown};
    overview_init(&report.overview, &input->selection);
    struct annotator *annotator = annotator_open(&input->selection, &input->originals, true);
    struct error *error =
        annotate_all(options, annotator, &report) ?: write_report(options, &report);
    VECTOR_EACH(annotation, &report.annotations)
        annotation_deinit(annotation);
    vector_deinit(&report.annotations);
    overview_deinit(&report.overview);
    annotator_close(annotator);
    return error;
}

int command_annotate(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"only", KEY_ONLY, "PART", 0,
         "List only the lines (source) or only the instructions (code)"},
        {"all", KEY_ALL, NULL, 0, "List all of a long function, also the parts that have no cost"},
        {"binary", KEY_BINARY, "NAME", 0, "Only the FUNCTION of this binary"},
        {"json", KEY_JSON, NULL, 0, "Write JSON for a script"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "FUNCTION [FILE]",
        "Show a function's source lines and instructions with their costs. FUNCTION can have "
        "wildcards, and FILE defaults to " DEFAULT_PROFILE ".\vExamples:\n"
        "  backstay annotate parse_line\n"
        "  backstay annotate --only source --map /build=$HOME/src 'Parser::*'",
        input_parsers_with_originals};
    struct options options = {.shown = {true, true}};
    command_parse(&argp, argc, argv, 0, &options);
    options.input.path = options.input.path ?: DEFAULT_PROFILE;
    int status = message_outcome(run(&options));
    input_deinit(&options.input);
    return status;
}
