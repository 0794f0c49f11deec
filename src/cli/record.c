#include <inttypes.h>

#include "analysis/trust/trust.h"
#include "analysis/words/figures.h"
#include "base/clock.h"
#include "cli/browser.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/record_options.h"
#include "cli/runner.h"
#include "cli/watch_options.h"
#include "export/export.h"
#include "profile/writer.h"

struct record_options {
    struct recording recording;
    const char *profile_path, *page_path;
    bool omits_source, opens_page;
};

enum {
    OPTION_HTML = 256,
    OPTION_OPEN,
    OPTION_NO_SOURCE,
    OPTION_PAUSED,
    OPTION_WAIT_FOR,
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct record_options *options = state->input;
    switch (key) {
    case 'o':
        options->profile_path = runner_parse_path(argument, state);
        return 0;
    case OPTION_PAUSED:
        options->recording.session.delay_ns = SESSION_FOREVER;
        return 0;
    case OPTION_HTML:
        options->page_path = runner_parse_path(argument, state);
        return 0;
    case OPTION_OPEN:
        options->opens_page = true;
        options->page_path = options->page_path ?: export_page_kind.usual_name;
        return 0;
    case OPTION_NO_SOURCE:
        options->omits_source = true;
        return 0;
    case OPTION_WAIT_FOR:
        runner_wait_for(runner_parse_pid(argument, state));
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->recording;
        return 0;
    case ARGP_KEY_END:
        if (options->page_path && strcmp(options->page_path, options->profile_path) == 0)
            message_usage_error(state, "the page and the profile need different files");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Exits if the command line is wrong. */
static void record_options_parse(struct record_options *options, int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"output", 'o', "FILE", 0,
         "Write the profile to FILE (default: " DEFAULT_PROFILE "); an existing profile is kept as "
         "FILE.old"},
        {"html", OPTION_HTML, "PAGE", 0, "Also write a page to explore in a browser"},
        {"open", OPTION_OPEN, 0, 0, "Open that page (default: backstay.html) in your browser"},
        {"no-source", OPTION_NO_SOURCE, 0, 0, "Leave source text out of that page"},
        {"paused", OPTION_PAUSED, 0, 0, "Start recording at 'backstay resume'"},
        {RUNNER_WAIT_FOR_OPTION, OPTION_WAIT_FOR, "PID", OPTION_HIDDEN},
        {0},
    };
    static const struct argp_child children[] = {{&record_options_argp}, {0}};
    static const struct argp argp = {
        flags, parse, RECORD_OPTIONS_USAGE,
        "Run a program, or attach to one, and sample the stacks of all its threads and children.\v"
        "Ends as the program does, or after attaching exits with 0; 125 if backstay itself "
        "fails.\n\n"
        "Examples:\n"
        "  backstay record --html page.html -- ./my-program\n"
        "  backstay record --wall --duration 10 -p 4242\n"
        "  backstay record --heap --locks --io -- ./my-program",
        children};
    *options = (struct record_options){.profile_path = DEFAULT_PROFILE};
    command_parse(&argp, argc, argv, ARGP_IN_ORDER, options);
}

static double seconds(uint64_t ns)
{
    return (double)ns / SECOND;
}

static void show_progress(const struct recorder_progress *progress)
{
    message_status("backstay: %.0f s, %" PRIu64 " samples, %s whole, %" PRIu64
                   " lost, %zu thread%s%s",
                   seconds(progress->totals.duration_ns), progress->samples.count,
                   figure_percent(progress->samples.whole_weight, progress->samples.weight).text,
                   progress->totals.lost_samples, progress->thread_count,
                   progress->thread_count == 1 ? "" : "s", progress->is_paused ? ", paused" : "");
}

/* Only the metric `samples` says how much of the time was seen. */
static char *unseen_text(const struct session_result *result, const struct counters *counters)
{
    static const char *const causes[UNSEEN_CAUSES] = {
        [UNSEEN_KERNEL] = " (in the kernel)",
        [UNSEEN_FIRST_PERIODS] = " (in threads' first periods)",
        [UNSEEN_UNFOLLOWED] = " (in exits or set-user-ID programs)",
        [UNSEEN_BETWEEN_TICKS] = " (between ticks)",
        [UNSEEN_UNEXPLAINED] = "",
    };
    const struct recorder_progress *progress = &result->progress;
    if (counters_find(counters, COUNTER_SAMPLES) < 0)
        return xstrdup("");
    struct unseen_time unseen =
        trust_unseen_time(&result->origin, &progress->totals, progress->samples.periods);
    return xformat(", %s of CPU time unseen%s",
                   figure_percent(unseen.kernel_ns + unseen.other_ns, progress->totals.cpu_ns).text,
                   unseen.cause_ns[unseen.main_cause] ? causes[unseen.main_cause] : "");
}

static void explain_no_samples(const struct session_result *result, const struct counter *counter)
{
    const struct profile_totals *totals = &result->progress.totals;
    if (result->progress.is_paused && !totals->cpu_ns)
        message("no samples: the recording was paused whenever the program ran");
    else if (!counter_is_clock(counter))
        message("no samples: there were too few %s", counter->name);
    else if (totals->cpu_ns > 100 * result->origin.period_ns)
        message("no samples: all %.2f s of CPU time went unseen", seconds(totals->cpu_ns));
    else
        message("no samples: the program used only %.1f ms of CPU time",
                seconds(totals->cpu_ns) * 1e3);
}

static void show_totals(const struct session_result *result, const struct counters *counters)
{
    const struct sample_tally *samples = &result->progress.samples;
    const struct profile_totals *totals = &result->progress.totals;
    if (!samples->count && !totals->lost_samples) {
        explain_no_samples(result, &counters->all[0]);
        return;
    }
    AUTO_FREE char *unseen = unseen_text(result, counters);
    AUTO_FREE char *amount =
        counters->all[0].kind == COUNTER_WALL
            ? xformat("%.2f s of threads' time", seconds(samples->weight))
            : xformat("%" PRIu64 " sample%s", samples->count, samples->count == 1 ? "" : "s");
    AUTO_FREE char *paused = xformat(" and %.2f s of pause", seconds(totals->paused_ns));
    message("%s in %.2f s%s: %s whole stacks, %" PRIu64 " lost%s", amount,
            seconds(totals->duration_ns - totals->paused_ns), totals->paused_ns ? paused : "",
            figure_percent(samples->whole_weight, samples->weight).text, totals->lost_samples,
            unseen);
    if (result->origin.is_tick_bound)
        message(
            "stacks were taken only at the kernel's ticks: if the program works in cycles timed "
            "by a clock, their shares can be wholly wrong");
}

static struct error *write_page(const struct record_options *options,
                                const struct guarded_file *profile, struct guarded_file *page)
{
    size_t files = 0;
    struct export_source source = {.omits_source = options->omits_source, .source_files = &files};
    bool is_own = !scope_is_by_cpu(
        &options->recording.session.scope); /* or others' arguments would be in it */
    TRY(export_page(output_descriptor_path(fileno(profile->copy)).text, is_own, source,
                    page->copy));
    TRY(runner_finish_file(page));
    message_embedded_source(files);
    return NULL;
}

static struct error *conclude(const struct record_options *options,
                              const struct session_result *result, struct guarded_file *profile,
                              struct guarded_file *page)
{
    TRY(runner_finish_file(profile));
    if (result->absence) {
        message("nothing was recorded, and %s is empty: %s", profile->path, result->absence);
        return NULL;
    }
    show_totals(result, options->recording.session.counters);
    watch_options_show_totals(&options->recording.session.watching, &result->progress.watched);
    if (options->page_path)
        TRY(error_wrap(write_page(options, profile, page), "wrote only %s", profile->path));
    runner_show_next_step(profile->path, options->page_path);
    if (options->opens_page)
        message_outcome(browser_open(options->page_path)); /* the status stays the program's */
    return NULL;
}

static struct error *open_files(const struct record_options *options, struct guarded_file *profile,
                                struct guarded_file *page)
{
    if (options->page_path) {
        TRY(runner_open_file(page, options->page_path, &export_page_kind));
        if (claim_covers(&page->claim, options->profile_path))
            return error_new("the page and the profile need different files");
        AUTO_FREE char *target = output_target(options->profile_path);
        AUTO_FREE char *old = xformat("%s.old", target);
        if (access(target, F_OK) == 0 && claim_covers(&page->claim, old))
            return error_advise(
                error_new("%s is where the earlier profile is kept", options->page_path),
                "choose another name for the page");
    }
    return runner_open_file(profile, options->profile_path, &profile_file_kind);
}

static struct error *record(const struct record_options *options, int *status)
{
    AUTO(guarded_file_deinit) struct guarded_file profile = {0};
    AUTO(guarded_file_deinit) struct guarded_file page = {0};
    TRY(open_files(options, &profile, &page));
    struct session_options session = options->recording.session;
    session.profile = &profile;
    session.observer = (struct session_observer){show_progress, runner_observer};
    runner_respect_terminal(&session.scope);
    AUTO(session_result_deinit) struct session_result result;
    struct error *error = session_run(&session, &result);
    if (session.scope.kind && message_shares_terminal())
        message_resume_lines();
    if (!error)
        TRY(conclude(options, &result, &profile, &page));
    if (result.status >= 0)
        *status = result.status;
    return error;
}

int command_record(int argc, char **argv)
{
    int status = argp_err_exit_status = memory_failure_status = STATUS_RUNNER_ERROR;
    struct record_options options;
    record_options_parse(&options, argc, argv);
    message_outcome(record(&options, &status));
    scope_deinit(&options.recording.session.scope);
    return runner_end(status);
}
