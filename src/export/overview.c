#include "export/overview.h"

#include "analysis/ipc.h"
#include "analysis/trust/blind_spots.h"
#include "analysis/words/figures.h"
#include "analysis/words/phrase.h"
#include "base/clock.h"
#include "base/text.h"
#include "export/usage.h"

#define APPEND(text, ...) phrase_add(text, "", __VA_ARGS__)

static void describe_tasks(char **text, const struct profile *profile)
{
    AUTO(map_deinit) struct map threads = {0};
    AUTO(map_deinit) struct map processes = {0};
    VECTOR_EACH(thread, &profile->threads) {
        map_set(&threads, thread->tid, 0);
        map_set(&processes, thread->pid, 0);
    }
    if (threads.count)
        APPEND(text, ", %s thread%s", figure_count(threads.count).text, plural(threads.count));
    if (processes.count > 1)
        APPEND(text, " in %s processes", figure_count(processes.count).text);
}

static void describe_amount(char **text, const struct profile_metric *metric, uint64_t amount)
{
    if (!amount && blind_spots_subject(metric))
        APPEND(text, "no %s seen", metric->name);
    else
        APPEND(text, "%s %s%s", figure_in_unit(amount, metric->unit).text,
               metric->unit == UNIT_COUNT ? "" : "of ", metric->name);
}

static void describe_count(char **text, const struct profile_metric *metric, uint64_t amount)
{
    describe_amount(text, metric, amount);
    APPEND(text, ", counted exactly");
}

static void describe_calls(char **text, const struct overview *overview)
{
    const char *hooks = selection_recorded(overview->selection)->tracing.hooks;
    uint64_t count = overview->trust.weight;
    APPEND(text, "%s call%s", figure_count(count).text, plural(count));
    if (hooks && *hooks)
        APPEND(text, " counted by %s", hooks);
}

static void describe_samples(char **text, const struct overview *overview)
{
    const struct profile *profile = selection_recorded(overview->selection);
    uint64_t count = overview->trust.taken, period_ns = profile->origin.period_ns;
    bool counts_periods = selection_metric(overview->selection)->quantity == QUANTITY_CPU_PERIODS;
    if (counts_periods && profile->origin.is_tick_bound) {
        APPEND(text, "%s stack%s worth ", figure_count(count).text, plural(count));
        count = overview->trust.weight;
    }
    APPEND(text, "%s sample%s", figure_count(count).text, plural(count));
    if (!counts_periods)
        APPEND(text, " of %s", overview->noun);
    if (period_ns && (counts_periods || overview->unit == UNIT_NANOSECONDS))
        APPEND(text, " at %s Hz", figure_count((SECOND + period_ns / 2) / period_ns).text);
}

static void describe_recording(char **text, const struct overview *overview)
{
    const struct profile *profile = selection_recorded(overview->selection);
    const struct profile_metric *metric = selection_metric(overview->selection);
    if (metric_is_of_calls(metric))
        describe_calls(text, overview);
    else if (metric->method == METHOD_EXACT)
        describe_count(text, metric, overview->trust.weight);
    else if (metric->method == METHOD_SUMMED)
        describe_amount(text, metric, overview->trust.weight);
    else if (metric->quantity == QUANTITY_WALL_TIME) /* no count of samples fits off-CPU time */
        APPEND(text, "%s of threads' wall time", figure_duration(overview->trust.weight).text);
    else
        describe_samples(text, overview);
    if (profile->totals.duration_ns && profile->totals.cpu_ns)
        APPEND(text, ", %s of CPU", figure_duration(profile->totals.cpu_ns).text);
    if (profile->totals.duration_ns)
        APPEND(text, " in %s", figure_duration(profile->totals.duration_ns).text);
    if (profile->totals.paused_ns)
        APPEND(text, " (%s of that paused)", figure_duration(profile->totals.paused_ns).text);
    describe_tasks(text, profile);
    if (profile->merging.runs > 1)
        APPEND(text, ", merged from %s runs", figure_count(profile->merging.runs).text);
}

static void describe_totals(char **text, const struct overview *overview)
{
    enum { MOST_LISTED = 32 };
    const struct profile *profile = selection_recorded(overview->selection);
    size_t count = profile->metrics.count;
    const struct profile_metric *metric = selection_metric(overview->selection);
    bool is_told = metric->quantity == QUANTITY_CPU_PERIODS || metric->method == METHOD_EXACT;
    if (metric_is_of_calls(metric) || (count == 1 && is_told))
        return;
    for (size_t i = 0; i < MIN(count, MOST_LISTED); i++) {
        APPEND(text, i ? ", " : "In all: ");
        describe_amount(text, &profile->metrics.items[i], profile_metric_total(profile, i));
    }
    if (count > 1)
        APPEND(text, " (see --metric)");
    double ipc = ipc_overall(profile);
    if (ipc)
        APPEND(text, "; %.2f instructions per cycle", ipc);
}

static void describe_wholeness(char **text, const struct overview *overview)
{
    const struct trust *trust = &overview->trust;
    const struct profile *profile = selection_recorded(overview->selection);
    struct figure share = figure_percent(trust->whole_weight, trust->weight);
    if (!trust->weight)
        return;
    if (profile->origin.hides_breaks)
        APPEND(text, "Imported stacks, taken as they are: %s are not marked as broken", share.text);
    else if (!metric_is_of_calls(selection_metric(overview->selection)))
        APPEND(text, "%s of the stacks are whole", share.text);
    else if (!profile->is_finished || *profile->damage)
        APPEND(text, "Some calls may be missing");
    else if (trust->whole_weight < trust->weight)
        APPEND(text, "%s of the calls are counted in their calling contexts", share.text);
    else
        APPEND(text, "Every %scall is counted in its calling context",
               profile->tracing.hooks ? "traced " : "");
}

static void describe_filters(char **text, const struct filter *filter)
{
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++) {
        const char *what =
            kind == FILTER_FUNCTION && filter->cuts_callers ? "callees of" : filter_kind_name(kind);
        VECTOR_EACH(pattern, &filter->patterns[kind]) {
            if (pattern == filter->patterns[kind].items)
                phrase_add(text, ", ", "%s '%s'", what, *pattern);
            else
                APPEND(text, " or '%s'", *pattern);
        }
    }
    if (filter_has_range(filter))
        phrase_add(text, ", ", "from %s to %s",
                   filter->from_ns ? figure_duration(filter->from_ns).text : "the start",
                   filter->until_ns ? figure_duration(filter->until_ns).text : "the end");
    if (filter->hides_idle)
        phrase_add(text, ", ", "not idle");
}

static void describe_filtering(char **text, const struct overview *overview)
{
    const struct selection *selection = overview->selection;
    AUTO_FREE char *filters = NULL;
    describe_filters(&filters, selection->filter);
    bool cuts_sums =
        filter_has_range(selection->filter) && selection_metric(selection)->times == TIMES_INTERVAL;
    if (filters)
        APPEND(text, "Showing %s%s of the %s: %s", cuts_sums ? "about " : "",
               figure_percent(overview->weight, selection->metric_weight).text, overview->noun,
               filters);
}

static char *text_of(void (*describe)(char **, const struct overview *),
                     const struct overview *overview)
{
    AUTO_FREE char *text = NULL;
    describe(&text, overview);
    return text_printable(text ?: "");
}

void overview_init(struct overview *overview, const struct selection *selection)
{
    const struct profile *profile = selection_recorded(selection);
    const struct profile_metric *metric = selection_metric(selection);
    *overview = (struct overview){
        .selection = selection,
        .command = text_printable(profile->origin.command),
        .unit = metric->unit,
        .unit_name = text_printable(metric->unit == UNIT_COUNT ? metric->name
                                                               : metric_unit_names[metric->unit]),
        .metric = text_printable(metric->name),
        .width_note = "",
        .folding = frames_shown_note(selection->frames),
    };
    overview->noun = metric->quantity == QUANTITY_WALL_TIME ? "wall time" : overview->metric;
    if (metric_is_of_calls(metric))
        overview->width_note = metric->quantity == QUANTITY_CALL_TIME
                                   ? "A box is as wide as its time, with its callees"
                                   : "A box is as wide as its calls and all below them";
    trust_init_for(&overview->trust, profile, selection->metric);
    caveats_init(&overview->caveats, profile, &overview->trust, selection->frames);
    VECTOR_EACH(sample, &selection->profile->samples)
        overview->weight += selection_keeps(selection, sample) ? sample->weight : 0;
    overview->recording = text_of(describe_recording, overview);
    overview->totals = text_of(describe_totals, overview);
    overview->usage = usage_words(selection);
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
    free(overview->usage);
    free(overview->wholeness);
    free(overview->filtering);
}
