#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "analysis/figures.h"
#include "analysis/near_names.h"
#include "analysis/trust.h"
#include "base/clock.h"
#include "base/output.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/runner.h"
#include "export/export.h"
#include "record/session.h"

enum { DEFAULT_HERTZ = 999, MOST_HERTZ = 100000 };
enum { OPTION_HTML = 256, OPTION_NO_SOURCE, OPTION_NO_STOP, OPTION_SAMPLER };

struct options {
    struct session_options session;
    struct counters counters;
    const char *page_path;
    bool omits_source;
};

static unsigned parse_hertz(const char *argument, const struct argp_state *state)
{
    char *end;
    long hertz = strtol(argument, &end, 10);
    if (*end || hertz < 1 || hertz > MOST_HERTZ)
        message_usage_error(state, "-F takes a whole number from 1 to %d, not '%s'", MOST_HERTZ,
                            argument);
    return hertz;
}

static enum session_sampler parse_sampler(const char *argument, const struct argp_state *state)
{
    static const char *const names[] = {
        [SESSION_AUTO] = "auto", [SESSION_PERF] = "perf", [SESSION_SIGNAL] = "signal"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(argument, names[i]) == 0)
            return i;
    message_usage_error(state, "there is no sampler '%s'; use auto, perf or signal", argument);
}

static void offer_name(void *near, const char *name)
{
    near_names_offer(near, name);
}

static void parse_event(struct counters *counters, const char *name, const struct argp_state *state)
{
    struct error *error = counters_add(counters, name);
    if (!error)
        return;
    struct near_names near = {.wanted = name};
    if (error->code == ENOENT)
        counter_each_name(offer_name, &near);
    message_usage_error(state, "%s%s%s", error->message, near.count ? "; nearest: " : "",
                        near_names_text(&near));
}

static void parse_events(struct counters *counters, const char *list,
                         const struct argp_state *state)
{
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " \t\r\n");
        if (*name)
            parse_event(counters, name, state);
    }
    if (!counters->count)
        message_usage_error(state, "-e takes the names of events; 'backstay doctor' lists some");
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    switch (key) {
    case 'o':
        options->session.profile_path = runner_parse_path(argument, state);
        return 0;
    case 'F':
        options->session.hertz = parse_hertz(argument, state);
        return 0;
    case 'e':
        parse_events(&options->counters, argument, state);
        options->session.counters = &options->counters;
        return 0;
    case OPTION_HTML:
        options->page_path = runner_parse_path(argument, state);
        return 0;
    case OPTION_NO_SOURCE:
        options->omits_source = true;
        return 0;
    case OPTION_NO_STOP:
        options->session.may_stop = false;
        return 0;
    case OPTION_SAMPLER:
        options->session.sampler = parse_sampler(argument, state);
        return 0;
    case ARGP_KEY_ARGS:
        options->session.argv = state->argv + state->next;
        if (options->page_path && strcmp(options->page_path, options->session.profile_path) == 0)
            message_usage_error(state, "the page and the profile need different files");
        return 0;
    case ARGP_KEY_NO_ARGS:
        message_usage_error(state, "give a command to run");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static double seconds(uint64_t ns)
{
    return (double)ns / SECOND;
}

static void show_progress(const struct recorder_progress *progress)
{
    message_status("backstay: %.0f s, %" PRIu64 " samples, %s whole, %" PRIu64
                   " lost, %zu thread%s",
                   seconds(progress->totals.duration_ns), progress->samples.count,
                   figure_percent(progress->samples.whole_weight, progress->samples.weight).text,
                   progress->totals.lost_samples, progress->thread_count,
                   progress->thread_count == 1 ? "" : "s");
}

/* Only the metric `samples` says how much of the time was seen. */
static char *unseen_text(const struct session_result *result, const struct counters *counters)
{
    const struct recorder_progress *progress = &result->progress;
    if (counters_find(counters, COUNTER_SAMPLES) < 0)
        return xstrdup("");
    struct unseen_time unseen =
        trust_unseen_time(&result->origin, &progress->totals, progress->samples.periods);
    return xformat(", %s of CPU time unseen%s",
                   figure_percent(unseen.kernel_ns + unseen.other_ns, progress->totals.cpu_ns).text,
                   unseen.kernel_ns > unseen.other_ns ? " (in the kernel)" : "");
}

static void show_totals(const struct session_result *result, const struct counters *counters)
{
    const struct sample_tally *samples = &result->progress.samples;
    const struct profile_totals *totals = &result->progress.totals;
    if (!samples->count && !totals->lost_samples) {
        if (counter_is_clock(&counters->all[0]) && totals->cpu_ns > 100 * result->origin.period_ns)
            message("no samples: all %.2f s of CPU time went unseen", seconds(totals->cpu_ns));
        else if (counter_is_clock(&counters->all[0]))
            message("no samples: the program used only %.1f ms of CPU time",
                    seconds(totals->cpu_ns) * 1e3);
        else
            message("no samples: there were too few %s", counters->all[0].name);
        return;
    }
    AUTO_FREE char *unseen = unseen_text(result, counters);
    message("%" PRIu64 " samples in %.2f s: %s whole stacks, %" PRIu64 " lost%s", samples->count,
            seconds(totals->duration_ns),
            figure_percent(samples->whole_weight, samples->weight).text, totals->lost_samples,
            unseen);
}

/* Better to learn it before the program runs than after. */
static struct error *check_writable(const char *path)
{
    AUTO(output_deinit) struct output output = {0};
    return output_open(&output, path, 0);
}

static struct error *write_page(const struct options *options)
{
    size_t files = 0;
    struct export_source source = {.omits_source = options->omits_source, .source_files = &files};
    TRY(export_file(options->session.profile_path, "html", source, options->page_path));
    message_embedded_source(files);
    return NULL;
}

static struct error *record(const struct options *options, int *status)
{
    if (options->page_path)
        TRY(check_writable(options->page_path));
    struct session_result result;
    struct error *error = session_run(&options->session, &result);
    if (!error) {
        show_totals(&result, options->session.counters);
        if (options->page_path)
            TRY(write_page(options));
        runner_show_next_step(options->session.profile_path, options->page_path);
    }
    if (result.status >= 0)
        *status = result.status;
    return error;
}

int command_record(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"output", 'o', "FILE", 0,
         "Write the profile to FILE (default: " DEFAULT_PROFILE "); an existing one is kept as "
         "FILE.old"},
        {"frequency", 'F', "HZ", 0, "Samples per second of CPU time (default: 999)"},
        {"event", 'e', "EVENT,...", 0,
         "Sample these instead of CPU time, such as page-faults or cycles,instructions"},
        {"html", OPTION_HTML, "PAGE", 0, "Also write a page to explore in a browser"},
        {"no-source", OPTION_NO_SOURCE, 0, 0, "Leave source text out of that page"},
        {"no-stop", OPTION_NO_STOP, 0, 0,
         "Never trace or stop a thread; stacks over 64 KB then stay broken"},
        {"sampler", OPTION_SAMPLER, "NAME", 0,
         "perf (perf_event_open), signal (a preloaded agent), or auto: perf where it is allowed"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "-- COMMAND [ARGUMENT...]",
        "Run a program, and sample the stacks of all its threads and children.\v"
        "Exits with the program's status; 125 if backstay itself fails."};
    struct options options = {
        .session = {.profile_path = DEFAULT_PROFILE,
                    .hertz = DEFAULT_HERTZ,
                    .counters = &counters_default,
                    .may_stop = true,
                    .observer = {show_progress, runner_observer}},
    };
    int status = argp_err_exit_status = memory_failure_status = STATUS_RUNNER_ERROR;
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
    message_outcome(record(&options, &status));
    return status;
}
