#include "export/report/annotate.h"
#include "analysis/bounds.h"

#include "base/output.h"
#include "binary/debug/demangle.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "profile/writer.h"

enum { KEY_JSON = 0x200, KEY_ONLY, KEY_ALL, KEY_CAVEATS };

struct options {
    struct input input;
    const char *function;
    struct annotate_options shown;
    struct report_layout layout;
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
    case KEY_CAVEATS:
        options->layout.shows_all_caveats = true;
        return 0;
    case ARGP_KEY_ARG:
        if (options->function)
            return ARGP_ERR_UNKNOWN;
        options->function = argument;
        return 0;
    case ARGP_KEY_END:
        if (!options->function)
            message_usage_error(state, "give the name of a function");
        if (options->input.filter.grouping != GROUP_BY_FUNCTION)
            message_usage_error(state, "--by is for report, diff and export");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Finds functions as --function does. A symbol as other tools print it will do too. */
static struct error *find_functions(const struct profile *profile, const char *name, bool **found)
{
    struct error *error = filter_match(profile, FILTER_FUNCTION, name, found);
    if (!error)
        return NULL;
    AUTO_FREE char *plain = demangle(name);
    struct error *again = filter_match(profile, FILTER_FUNCTION, plain, found);
    error_free(again ?: error);
    return again ? error : NULL;
}

/* Here --binary chooses among the functions that were found, and not among the samples. */
static struct error *narrow_to_binaries(struct options *options, bool *found)
{
    const struct profile *profile = &options->input.profile;
    __typeof__(*options->input.filter.patterns) *patterns =
        &options->input.filter.patterns[FILTER_BINARY];
    if (!patterns->count)
        return NULL;
    AUTO_FREE bool *binaries = xcalloc(profile->binaries.count, sizeof *binaries);
    VECTOR_EACH(pattern, patterns)
        error_free(filter_match(profile, FILTER_BINARY, *pattern, &binaries));
    patterns->count = 0;
    bool has_any = false;
    for (size_t i = 0; i < profile->functions.count; i++)
        has_any |= found[i] &= binaries[profile->functions.items[i].binary];
    return has_any ? NULL
                   : error_new("'%s' is in the profile, but in no binary that matches '%s'",
                               options->function, patterns->items[0]);
}

/* A line of a language has the runtime's work for it as its self cost. But no instruction has that
 * of what it calls, and one of the runtime's would be folded away. */
static enum frames_shown frames_for(const struct profile *profile, const bool *found)
{
    for (size_t i = 0; i < profile->functions.count; i++)
        if (found[i] &&
            binary_source_language(&profile->binaries.items[profile->functions.items[i].binary]))
            return FRAMES_MIXED;
    return FRAMES_ALL;
}

static int compare_annotations(const void *left, const void *right)
{
    const struct annotation *a = left, *b = right;
    if (a->cost.total != b->cost.total)
        return COMPARE(b->cost.total, a->cost.total);
    return strcmp(a->name, b->name) ?: strcmp(a->binary, b->binary);
}

static struct error *annotate_all(const struct options *options, const bool *found,
                                  struct annotator *annotator, struct annotate_report *report)
{
    const struct profile *profile = &options->input.profile;
    uint64_t size = 0;
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        if (!found[i] || annotator_first(annotator, i) != i)
            continue;
        struct annotation annotation;
        annotator_annotate(annotator, i, &annotation);
        size += annotation_written_size(&annotation);
        if (annotation.sources.count)
            vector_push(&report->annotations, annotation);
        else
            annotation_deinit(&annotation);
        TRY(bounds_check_output(profile, size, "name fewer functions"));
    }
    if (!report->annotations.count)
        return error_new("'%s' has no %s under these filters", options->function,
                         report->overview.metric);
    vector_sort(&report->annotations, compare_annotations);
    return NULL;
}

static struct error *write_report(const struct options *options,
                                  const struct annotate_report *report)
{
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, NULL, 0));
    if (options->is_json)
        annotate_write_json(output.stream, report);
    else
        annotate_write_text(output.stream, report, &options->layout);
    return output_commit(&output);
}

static struct error *run(struct options *options)
{
    struct input *input = &options->input;
    TRY(input_load(input, PROFILE_WITHOUT_TIMELINE));
    AUTO_FREE bool *found = NULL;
    TRY(find_functions(&input->profile, options->function, &found));
    TRY(narrow_to_binaries(options, found));
    TRY(input_select(input, frames_for(&input->profile, found)));
    struct annotate_report report = {options->shown};
    overview_init(&report.overview, &input->selection);
    struct annotator *annotator = annotator_open(&input->selection, &input->originals, true);
    struct error *error =
        annotate_all(options, found, annotator, &report) ?: write_report(options, &report);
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
        INPUT_CAVEATS_OPTION(KEY_CAVEATS),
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
    struct options options = {.shown = {true, true}, .layout = argument_default_layout()};
    command_parse(&argp, argc, argv, 0, &options);
    options.input.path = options.input.path ?: DEFAULT_PROFILE;
    int status = message_outcome(run(&options));
    input_deinit(&options.input);
    return status;
}
