#include "export/diff/diff.h"

#include "analysis/load.h"
#include "analysis/redact.h"
#include "base/output.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "export/export.h"

enum {
    KEY_VS = 0x200,
    KEY_VIEW,
    KEY_JSON,
    KEY_SVG,
    KEY_ALL,
    KEY_THRESHOLD,
    KEY_MIN,
    KEY_DRIFT,
    KEY_ARGUMENTS,
    KEY_CAVEATS
};

struct options {
    struct input shared; /* only its filter */
    VECTOR(struct input) inputs;
    size_t old_count; /* 0 until it is known */
    struct diff_options diff;
    double drift_percent;
    struct report_layout layout;
    bool is_json;
    const char *svg_path;
};

static void finish_parsing(const struct argp_state *state, struct options *options)
{
    if (!options->old_count && options->inputs.count == SIDES)
        options->old_count = 1;
    if (!options->old_count || options->old_count == options->inputs.count)
        message_usage_error(state, "give OLD and NEW, or several runs as OLD... --vs NEW...");
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->shared;
        return 0;
    case KEY_VS:
        if (options->old_count || !options->inputs.count)
            message_usage_error(state, "--vs comes once, after the old profiles");
        options->old_count = options->inputs.count;
        return 0;
    case KEY_VIEW:
        options->diff.view = argument_choice(state, "view", argument, diff_view_names, DIFF_VIEWS);
        return 0;
    case KEY_JSON:
        options->is_json = true;
        return 0;
    case KEY_SVG:
        options->svg_path = argument;
        return 0;
    case KEY_ARGUMENTS:
        options->diff.draws_arguments = true;
        return 0;
    case KEY_CAVEATS:
        options->layout.shows_all_caveats = true;
        return 0;
    case KEY_ALL:
        options->diff.shows_noise = true;
        return 0;
    case 'n':
        options->diff.max_rows = argument_limit(state, "--limit", argument);
        return 0;
    case KEY_THRESHOLD:
        options->diff.gate.threshold_percent =
            argument_percent(state, "--threshold", argument, 1e6);
        return 0;
    case KEY_MIN:
        options->diff.gate.min_percent = argument_percent(state, "--min", argument, 100);
        return 0;
    case KEY_DRIFT:
        options->drift_percent = argument_percent(state, "--drift", argument, 100);
        return 0;
    case ARGP_KEY_ARG:
        vector_push(&options->inputs, (struct input){argument});
        return 0;
    case ARGP_KEY_END:
        finish_parsing(state, options);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static struct error *load_input(const struct options *options, struct input *input)
{
    if (options->svg_path && output_would_replace(options->svg_path, input->path))
        return error_new("cannot write %s: it is one of the profiles", options->svg_path);
    TRY(profile_load(&input->profile, input->path, PROFILE_WITHOUT_TIMELINE));
    redact_kernel_addresses(&input->profile);
    return NULL;
}

/* A function that is to be left out may be new, or gone. */
static struct error *check_unwanted(const struct options *options, const char *pattern)
{
    struct error *error = NULL;
    VECTOR_EACH(input, &options->inputs) {
        AUTO_FREE bool *matches = NULL;
        error_free(error);
        error = filter_match(&input->profile, FILTER_WITHOUT, pattern, &matches);
        if (!error)
            break;
    }
    return error;
}

/* If the filters make one run show all its frames, the others must too. */
static struct error *select_alike(struct options *options)
{
    struct filter *filter = &options->shared.filter;
    for (size_t i = 0; i < options->inputs.count;) {
        struct input *input = &options->inputs.items[i++];
        selection_deinit(&input->selection);
        TRY(error_wrap(selection_init(&input->selection, &input->profile, filter),
                       "cannot compare %s", input->path));
        if (input->selection.has_unfolded) {
            filter->frames = FRAMES_ALL;
            i = 0;
        }
    }
    return NULL;
}

static struct error *write_diff(const struct options *options, const struct diff *diff)
{
    if (options->svg_path) {
        TRY(export_check_path(options->svg_path));
        AUTO(output_deinit) struct output picture = {0};
        TRY(output_open(&picture, options->svg_path, 0666));
        TRY(diff_write_svg(picture.stream, diff));
        TRY(output_commit(&picture));
        if (picture.stream == stdout)
            return NULL;
    }
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, NULL, 0));
    if (options->is_json)
        TRY(diff_write_json(output.stream, diff));
    else
        TRY(diff_write_text(output.stream, diff, &options->layout));
    return output_commit(&output);
}

static struct error *run(struct options *options, enum verdict *verdict)
{
    VECTOR_EACH(input, &options->inputs)
        TRY(load_input(options, input));
    VECTOR_EACH(pattern, &options->shared.filter.patterns[FILTER_WITHOUT])
        TRY(check_unwanted(options, *pattern));
    TRY(select_alike(options));
    AUTO_VECTOR(struct difference_run) runs = {0};
    VECTOR_EACH(input, &options->inputs) {
        enum side side = runs.count < options->old_count ? SIDE_OLD : SIDE_NEW;
        vector_push(&runs, (struct difference_run){&input->selection, input->path, side});
    }
    AUTO(difference_deinit) struct difference difference;
    TRY(difference_init(&difference, runs.items, runs.count, options->drift_percent / 100));
    AUTO(diff_deinit) struct diff diff;
    diff_init(&diff, &difference, runs.items, runs.count, &options->diff);
    *verdict = diff.verdict;
    return write_diff(options, &diff);
}

int command_diff(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"vs", KEY_VS, NULL, 0, "Separates several old runs from several new ones"},
        {"view", KEY_VIEW, "VIEW", 0, "Compare functions (the default) or stacks"},
        {"all", KEY_ALL, NULL, 0, "List also what is within the noise"},
        {"limit", 'n', "N", 0, "At most N rows (default: 25; 0 is no limit)"},
        {"json", KEY_JSON, NULL, 0, "Write JSON for a script"},
        INPUT_CAVEATS_OPTION(KEY_CAVEATS),
        {"svg", KEY_SVG, "OUT", 0, "Write a differential flame graph too"},
        {"arguments", KEY_ARGUMENTS, NULL, 0, "Include the programs' arguments in that graph"},
        {"drift", KEY_DRIFT, "PERCENT", 0,
         "How far the machine's speed usually differs between two runs (default: 20)"},
        {.doc = "To fail a build that got slower:", .group = 20},
        {"threshold", KEY_THRESHOLD, "PERCENT", 0,
         "Fail if the whole grew by more than this, or a function did and the whole with it"},
        {"min", KEY_MIN, "PERCENT", 0,
         "Do not fail for a function that adds less than this to the whole (default: 1)"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "OLD NEW\nOLD... --vs NEW...",
        "Show what changed between profiles by more than noise.\vExits with 0, or with 2 for an "
        "error. With --threshold, exits with 1 past it or if a run crashed or ended differently, "
        "and with 3 if it cannot tell.\n\nExamples:\n"
        "  backstay diff before.data after.data --svg diff.svg\n"
        "  backstay diff --threshold 1 main-count.data branch-count.data\n"
        "  backstay diff --threshold 10 main-*.data --vs branch-*.data",
        input_parsers};
    struct options options = {
        .diff = {.max_rows = 25, .gate = {.threshold_percent = -1, .min_percent = 1}},
        .shared.filter = {.frames = FRAMES_MIXED, .is_for_several = true},
        .layout = argument_default_layout(),
        .drift_percent = 20,
    };
    command_parse(&argp, argc, argv, ARGP_IN_ORDER, &options);
    enum verdict verdict = VERDICT_PASSED;
    int status = message_outcome(run(&options, &verdict));
    VECTOR_EACH(input, &options.inputs)
        input_deinit(input);
    vector_deinit(&options.inputs);
    input_deinit(&options.shared);
    if (status != STATUS_OK || verdict == VERDICT_PASSED)
        return status;
    return verdict == VERDICT_FAILED ? STATUS_FINDINGS : STATUS_CANNOT_TELL;
}
