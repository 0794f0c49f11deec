#include "export/overview.h"

#include "analysis/figures.h"
#include "analysis/ipc.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

PRINTF_LIKE(2) static void append(struct buffer *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *piece = xvformat(format, arguments);
    va_end(arguments);
    buffer_bytes(text, piece, strlen(piece));
}

static const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void describe_tasks(struct buffer *text, const struct profile *profile)
{
    AUTO(map_deinit) struct map threads = {0};
    AUTO(map_deinit) struct map processes = {0};
    VECTOR_EACH(thread, &profile->threads) {
        map_set(&threads, thread->tid, 0);
        map_set(&processes, thread->pid, 0);
    }
    if (threads.count)
        append(text, ", %s thread%s", figure_count(threads.count).text, plural(threads.count, "s"));
    if (processes.count > 1)
        append(text, " in %s processes", figure_count(processes.count).text);
}

static void describe_amount(struct buffer *text, const struct profile_metric *metric,
                            uint64_t amount)
{
    append(text, "%s %s%s", figure_in_unit(amount, metric->unit).text,
           metric->unit == UNIT_COUNT ? "" : "of ", metric->name);
}

static void describe_calls(struct buffer *text, const struct overview *overview)
{
    const char *hooks = overview->selection->profile->tracing.hooks;
    uint64_t count = overview->trust.weight;
    append(text, "%s call%s", figure_count(count).text, plural(count, "s"));
    if (hooks && *hooks)
        append(text, " counted by %s", hooks);
}

static void describe_samples(struct buffer *text, const struct overview *overview)
{
    const struct profile *profile = overview->selection->profile;
    uint64_t count = overview->trust.taken, period_ns = profile->origin.period_ns;
    bool counts_periods = selection_metric(overview->selection)->quantity == QUANTITY_CPU_PERIODS;
    if (counts_periods && profile->origin.is_tick_bound) {
        append(text, "%s stack%s worth ", figure_count(count).text, plural(count, "s"));
        count = overview->trust.weight;
    }
    append(text, "%s sample%s", figure_count(count).text, plural(count, "s"));
    if (!counts_periods)
        append(text, " of %s", overview->noun);
    if (period_ns && (counts_periods || overview->unit == UNIT_NANOSECONDS))
        append(text, " at %s Hz", figure_count((SECOND + period_ns / 2) / period_ns).text);
}

static void describe_recording(struct buffer *text, const struct overview *overview)
{
    const struct profile *profile = overview->selection->profile;
    const struct profile_metric *metric = selection_metric(overview->selection);
    if (metric_is_of_calls(metric))
        describe_calls(text, overview);
    else if (metric->method != METHOD_SAMPLED)
        describe_amount(text, metric, overview->trust.weight);
    else if (metric->quantity == QUANTITY_WALL_TIME) /* no count of samples fits off-CPU time */
        append(text, "%s of threads' wall time", figure_duration(overview->trust.weight).text);
    else
        describe_samples(text, overview);
    if (profile->totals.duration_ns && profile->totals.cpu_ns)
        append(text, ", %s of CPU", figure_duration(profile->totals.cpu_ns).text);
    if (profile->totals.duration_ns)
        append(text, " in %s", figure_duration(profile->totals.duration_ns).text);
    if (profile->totals.paused_ns)
        append(text, " (%s of that paused)", figure_duration(profile->totals.paused_ns).text);
    describe_tasks(text, profile);
    if (profile->merging.runs > 1)
        append(text, ", merged from %s runs", figure_count(profile->merging.runs).text);
}

static void describe_totals(struct buffer *text, const struct overview *overview)
{
    enum { MOST_LISTED = 32 };
    const struct profile *profile = overview->selection->profile;
    size_t count = profile->metrics.count;
    const struct profile_metric *metric = selection_metric(overview->selection);
    if (metric_is_of_calls(metric) || (count == 1 && metric->quantity == QUANTITY_CPU_PERIODS))
        return;
    for (size_t i = 0; i < MIN(count, MOST_LISTED); i++) {
        append(text, i ? ", " : "In all: ");
        describe_amount(text, &profile->metrics.items[i], profile_metric_total(profile, i));
    }
    if (count > 1)
        append(text, " (see --metric)");
    double ipc = ipc_overall(profile);
    if (ipc)
        append(text, "; %.2f instructions per cycle", ipc);
}

static void describe_wholeness(struct buffer *text, const struct overview *overview)
{
    const struct trust *trust = &overview->trust;
    const struct profile *profile = overview->selection->profile;
    struct figure share = figure_percent(trust->whole_weight, trust->weight);
    if (!trust->weight)
        return;
    if (profile->origin.hides_breaks)
        append(text, "Imported stacks, taken as they are: %s are not marked as broken", share.text);
    else if (!metric_is_of_calls(selection_metric(overview->selection)))
        append(text, "%s of the stacks are whole", share.text);
    else if (!profile->is_finished || *profile->damage)
        append(text, "Some calls may be missing");
    else if (trust->whole_weight < trust->weight)
        append(text, "%s of the calls are counted in their contexts", share.text);
    else
        append(text, "Every traced call is counted in its context");
}

static void describe_filtering(struct buffer *text, const struct overview *overview)
{
    const struct selection *selection = overview->selection;
    bool is_first = true;
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++) {
        VECTOR_EACH(pattern, &selection->filter->patterns[kind]) {
            if (is_first)
                append(text, "Showing %s of the %s:",
                       figure_percent(overview->weight, selection->metric_weight).text,
                       overview->noun);
            if (pattern == selection->filter->patterns[kind].items)
                append(text, "%s %s '%s'", is_first ? "" : ",", filter_kind_name(kind), *pattern);
            else
                append(text, " or '%s'", *pattern);
            is_first = false;
        }
    }
}

static char *text_of(void (*describe)(struct buffer *, const struct overview *),
                     const struct overview *overview)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    describe(&text, overview);
    buffer_string(&text, "");
    return text_printable((const char *)text.bytes);
}

void overview_init(struct overview *overview, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct profile_metric *metric = selection_metric(selection);
    *overview = (struct overview){
        .selection = selection,
        .command = text_printable(profile->origin.command),
        .unit = metric->unit,
        .unit_name = text_printable(metric->unit == UNIT_COUNT ? metric->name
                                                               : metric_unit_names[metric->unit]),
        .metric = text_printable(metric->name),
        .width_note = "",
    };
    overview->noun = metric->quantity == QUANTITY_WALL_TIME ? "wall time" : overview->metric;
    if (metric_is_of_calls(metric))
        overview->width_note = metric->quantity == QUANTITY_CALL_TIME
                                   ? "A box is as wide as its time, with its callees"
                                   : "A box is as wide as its calls and all below them";
    trust_init_for(&overview->trust, profile, selection->metric);
    caveats_init(&overview->caveats, profile, &overview->trust);
    VECTOR_EACH(sample, &profile->samples)
        overview->weight += selection_keeps(selection, sample) ? sample->weight : 0;
    overview->recording = text_of(describe_recording, overview);
    overview->totals = text_of(describe_totals, overview);
    overview->wholeness = text_of(describe_wholeness, overview);
    overview->filtering = text_of(describe_filtering, overview);
}

void overview_deinit(struct overview *overview)
{
    trust_deinit(&overview->trust);
    caveats_deinit(&overview->caveats);
    free(overview->command);
    free(overview->unit_name);
    free(overview->metric);
    free(overview->recording);
    free(overview->totals);
    free(overview->wholeness);
    free(overview->filtering);
}
