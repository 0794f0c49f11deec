#include <inttypes.h>

#include "analysis/figures.h"
#include "analysis/trust.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/record_options.h"
#include "cli/runner.h"
#include "cli/watch_options.h"
#include "export/export.h"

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
    const struct recorder_progress *progress = &result->progress;
    if (counters_find(counters, COUNTER_SAMPLES) < 0)
        return xstrdup("");
    struct unseen_time unseen =
        trust_unseen_time(&result->origin, &progress->totals, progress->samples.periods);
    return xformat(", %s of CPU time unseen%s",
                   figure_percent(unseen.kernel_ns + unseen.other_ns, progress->totals.cpu_ns).text,
                   unseen.kernel_ns > unseen.other_ns ? " (in the kernel)" : "");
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
}

static struct error *write_page(const struct record_options *options,
                                const struct guarded_file *profile, struct guarded_file *page)
{
    size_t files = 0;
    struct export_source source = {.omits_source = options->omits_source, .source_files = &files};
    TRY(export_page(output_descriptor_path(fileno(profile->copy)).text, source, page->copy));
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
    show_totals(result, options->session.counters);
    watch_options_show_totals(&options->session.watching, &result->progress.watched);
    if (options->page_path)
        TRY(error_wrap(write_page(options, profile, page), "wrote only %s", profile->path));
    runner_show_next_step(profile->path, options->page_path);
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
    struct session_options session = options->session;
    session.profile = &profile;
    session.observer = (struct session_observer){show_progress, runner_observer};
    if (session.pid)
        runner_respect_terminal(session.pid);
    AUTO(session_result_deinit) struct session_result result;
    struct error *error = session_run(&session, &result);
    if (session.pid && message_shares_terminal())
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
    return runner_end(status);
}
