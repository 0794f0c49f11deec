#include "export/report/report.h"

#include "base/output.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "profile/writer.h"

enum {
    KEY_JSON = 0x200,
    KEY_BY_THREAD,
    KEY_VIEW,
    KEY_SORT,
    KEY_MIN,
    KEY_DEPTH,
    KEY_EVERY_FRAME,
    KEY_WIDTH,
    KEY_CAVEATS
};

struct options {
    struct input input;
    struct report_options report; /* its cut-offs are negative or 0 until they are given */
    struct report_layout layout;
    bool is_json, shows_tasks, is_view_given;
};

static void fill_in_cut_offs(struct report_options *report)
{
    static const struct report_options defaults[REPORT_VIEWS] = {
        [REPORT_FLAT] = {.min_percent = 0, .max_rows = 25, .max_depth = REPORT_NO_LIMIT},
        [REPORT_TOP_DOWN] = {.min_percent = 2, .max_depth = REPORT_NO_LIMIT},
        [REPORT_CALLERS] = {.min_percent = 1, .max_rows = 10, .max_depth = 8},
        [REPORT_SITES] = {.min_percent = 0, .max_rows = 25, .max_depth = REPORT_NO_LIMIT},
        [REPORT_PROCESSES] = {.min_percent = 0, .max_rows = 25, .max_depth = REPORT_NO_LIMIT},
        [REPORT_DURATIONS] = {.min_percent = 0, .max_rows = 25, .max_depth = REPORT_NO_LIMIT},
    };
    const struct report_options *usual = &defaults[report->view];
    report->min_percent = report->min_percent < 0 ? usual->min_percent : report->min_percent;
    report->max_rows = report->max_rows ?: usual->max_rows;
    report->max_depth = report->max_depth ?: usual->max_depth;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    static const char *const orders[] = {[FLAT_BY_SELF] = "self", [FLAT_BY_TOTAL] = "total"};
    struct options *options = state->input;
    struct report_options *report = &options->report;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->input;
        return 0;
    case KEY_JSON:
        options->is_json = true;
        return 0;
    case KEY_BY_THREAD:
        options->shows_tasks = true;
        return 0;
    case KEY_VIEW:
        report->view = argument_choice(state, "view", argument, report_view_names, REPORT_VIEWS);
        options->is_view_given = true;
        return 0;
    case KEY_CAVEATS:
        options->layout.shows_all_caveats = true;
        return 0;
    case KEY_SORT:
        report->order =
            strcasecmp(argument, "own") == 0 /* as JSON has it */ ? FLAT_BY_SELF
                                                                  : argument_choice(
                                                                        state, "order", argument,
                                                                        orders, COUNT_OF(orders));
        return 0;
    case KEY_MIN:
        report->min_percent = argument_percent(state, "--min", argument, 100);
        return 0;
    case 'n':
        report->max_rows = argument_limit(state, "--limit", argument);
        return 0;
    case KEY_DEPTH:
        report->max_depth = argument_limit(state, "--depth", argument);
        return 0;
    case KEY_EVERY_FRAME:
        report->shows_every_frame = true;
        return 0;
    case KEY_WIDTH: {
        uint32_t width = argument_limit(state, "--width", argument);
        options->layout.width = width == REPORT_NO_LIMIT ? 0 : MAX(width, ARGUMENT_MIN_WIDTH);
        return 0;
    }
    case ARGP_KEY_END:
        if (options->input.filter.cuts_callers && !options->is_view_given)
            report->view = REPORT_TOP_DOWN;
        fill_in_cut_offs(report);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static struct error *run(struct options *options)
{
    struct input *input = &options->input;
    TRY(input_load(input, PROFILE_WITHOUT_TIMELINE));
    TRY(input_select(input, FRAMES_MIXED));
    AUTO(report_deinit) struct report report;
    TRY(report_init(&report, &(struct export_source){&input->selection, options->shows_tasks},
                    &options->report));
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, NULL, 0));
    if (options->is_json)
        TRY(report_write_json(output.stream, &report));
    else
        TRY(report_write_text(output.stream, &report, &options->layout));
    return output_commit(&output);
}

int command_report(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"view", KEY_VIEW, "VIEW", 0,
         "flat: a table of functions (the default); top-down: a tree from the entry point; "
         "callers: who calls the heaviest functions; sites: each place that calls, in a trace; "
         "processes: each with its command line; "
         "durations: the percentiles and the longest of each function's calls, in a trace"},
        {"sort", KEY_SORT, "ORDER", 0,
         "Order the flat view by self cost (self, the default), or with callees included (total)"},
        {"json", KEY_JSON, NULL, 0, "Write JSON for a script"},
        INPUT_BY_THREAD_OPTION(KEY_BY_THREAD),
        INPUT_CAVEATS_OPTION(KEY_CAVEATS),
        {.doc = "How much to show (0 turns a limit off):", .group = 20},
        {"limit", 'n', "N", 0, "At most N functions or sites (default: 25, or 10 for callers)"},
        {"min", KEY_MIN, "PERCENT", 0,
         "Leave out rows under this share (default: 2 for top-down, 1 for callers)"},
        {"depth", KEY_DEPTH, "N", 0, "At most N levels of a tree (default: 8 for callers)"},
        {"width", KEY_WIDTH, "N", 0, "Shorten names to fit N columns (default: the terminal's)"},
        {"every-frame", KEY_EVERY_FRAME, NULL, 0, "Do not merge recursion or shorten long chains"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "[FILE]",
        "Show where the time or the calls went, and how far that can be trusted. FILE defaults "
        "to " DEFAULT_PROFILE ".\vExamples:\n  backstay report --view top-down --min 5\n"
        "  backstay report --view callers --function malloc\n"
        "  backstay report --callees parse --without malloc\n"
        "  backstay report --by line --time 2-5",
        input_parsers};
    struct options options = {.report.min_percent = -1, .layout = argument_default_layout()};
    command_parse(&argp, argc, argv, 0, &options);
    int status = message_outcome(run(&options));
    input_deinit(&options.input);
    return status;
}
