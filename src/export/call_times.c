#include "export/call_times.h"

#include "analysis/durations.h"
#include "analysis/slow_calls.h"
#include "base/clock.h"
#include "export/table.h"

enum { USUAL_SLOW_ROWS = 25, DEEPEST_INDENT = 24 };

static const struct {
    struct figure heading;
    const char *key;
} percentiles[PROFILE_PERCENTILES] = {
    {{"Median"}, "median_ns"}, {{"90%"}, "p90_ns"},         {{"99%"}, "p99_ns"},
    {{"99.9%"}, "p999_ns"},    {{"Longest"}, "longest_ns"},
};

_Static_assert((int)PROFILE_PERCENTILES <= (int)TABLE_MAX_FIGURES, "each needs a column");

static void write_table(const struct prose *prose, const struct table *table)
{
    fputc('\n', prose->stream);
    table_write(table, prose->stream, prose->layout->width, prose->layout->has_color);
    fputc('\n', prose->stream);
}

void call_times_write_durations(const struct prose *prose, const struct report *report)
{
    const struct selection *selection = report->overview.selection;
    AUTO(durations_deinit) struct durations durations;
    durations_init(&durations, selection, &report->flat);
    AUTO(table_deinit) struct table table = {0};
    struct table_row heading = {.name = "Function", .binary = "Timed calls"};
    for (size_t i = 0; i < PROFILE_PERCENTILES; i++)
        heading.figures[i] = percentiles[i].heading;
    table_add(&table, heading);
    size_t shown = MIN(durations.all.count, report->options.max_rows);
    for (size_t i = 0; i < shown; i++) {
        const struct function_durations *function = &durations.all.items[i];
        struct figure calls = figure_count(function->calls);
        struct table_row row = {.name = function->label->title, .binary = calls.text};
        for (size_t column = 0; column < PROFILE_PERCENTILES; column++)
            row.figures[column] = figure_duration(function->ns[column]);
        table_add(&table, row);
    }
    write_table(prose, &table);
    if (shown < durations.all.count)
        prose_format(prose, STYLE_FAINT, "", "And %s more: see --limit.",
                     figure_count(durations.all.count - shown).text);
    prose_format(prose, STYLE_FAINT, "",
                 "These are of all of a function's calls, with their callees and hooks. %s",
                 selection->profile->merging.runs > 1
                     ? "The percentiles of merged runs are only upper bounds."
                     : "Percentiles are right to about 6%.");
}

static const struct label *label_of(struct labels *labels, const struct profile *profile,
                                    const struct slow_call *slow)
{
    uint32_t line = profile_node_frame(profile, slow->call.node)->first_line;
    uint32_t number = labels_add_function(labels, profile, profile->lines.items[line].function);
    return &labels->all.items[number];
}

static int compare_lengths(const void *left, const void *right)
{
    const struct slow_call *const *a = left, *const *b = right;
    return COMPARE((*b)->call.duration_ns, (*a)->call.duration_ns) ?: COMPARE(*a, *b);
}

/* By call: whether it is among the longest. Then so are its callers. The caller frees it. */
static bool *choose_longest(const struct slow_calls *calls, size_t count)
{
    AUTO_VECTOR(const struct slow_call *) ranked = {0};
    VECTOR_EACH(slow, &calls->all)
        vector_push(&ranked, slow);
    vector_sort(&ranked, compare_lengths);
    bool *is_chosen = xcalloc(calls->all.count, sizeof *is_chosen);
    for (size_t i = 0; i < MIN(count, ranked.count); i++)
        is_chosen[ranked.items[i] - calls->all.items] = true;
    return is_chosen;
}

static void add_slow_row(struct table *table, struct labels *labels, const struct profile *profile,
                         const struct slow_call *slow)
{
    AUTO_FREE char *indent = xformat("%*s", 2 * (int)MIN(slow->depth, DEEPEST_INDENT), "");
    AUTO_FREE char *thread = xformat("%u", profile->threads.items[slow->call.thread].tid);
    struct table_row row = {
        {{""}, figure_duration(slow->call.duration_ns), figure_duration(slow->own_ns)},
        indent,
        label_of(labels, profile, slow)->title,
        .binary = thread};
    snprintf(row.figures[0].text, sizeof row.figures[0].text, "%.6f s",
             (double)slow->call.start_ns / SECOND);
    table_add(table, row);
}

void call_times_write_slow(const struct prose *prose, const struct report *report)
{
    const struct profile *profile = report->overview.selection->profile;
    if (!profile->tracing.slower_than_ns)
        return;
    AUTO(slow_calls_deinit) struct slow_calls calls;
    slow_calls_init(&calls, profile);
    fputc('\n', prose->stream);
    prose_format(prose, STYLE_BOLD, "", "Timed calls that took %s or more: %s",
                 figure_duration(profile->tracing.slower_than_ns).text,
                 figure_count(calls.all.count).text);
    if (!calls.all.count)
        return;
    size_t most = report->options.max_rows ?: USUAL_SLOW_ROWS;
    AUTO_FREE bool *is_chosen = choose_longest(&calls, most);
    AUTO(labels_deinit) struct labels labels = {0};
    AUTO(table_deinit) struct table table = {0};
    table_add(&table, (struct table_row){{{"Start"}, {"Took"}, {"Own"}},
                                         .name = "Call and slow callees",
                                         .binary = "Thread"});
    VECTOR_EACH(slow, &calls.all)
        if (is_chosen[slow - calls.all.items])
            add_slow_row(&table, &labels, profile, slow);
    write_table(prose, &table);
    prose_format(prose, STYLE_FAINT, "",
                 "Own time is spent in the function, or in quicker calls.%s",
                 calls.all.count > most ? " Only the longest are shown: see --limit." : "");
}

static json_t *function_json(const struct label *label)
{
    json_t *item = json_object();
    json_put(item, "name", json_string(label->name));
    json_put(item, "binary", json_string(label->binary));
    return item;
}

static void write_durations_json(struct json_writer *writer, const struct report *report)
{
    AUTO(durations_deinit) struct durations durations;
    durations_init(&durations, report->overview.selection, &report->flat);
    json_write_list(writer, "durations");
    VECTOR_EACH(function, &durations.all) {
        json_auto_t *item = function_json(function->label);
        json_put_count(item, "timed_calls", function->calls);
        for (size_t i = 0; i < PROFILE_PERCENTILES; i++)
            json_put_count(item, percentiles[i].key, function->ns[i]);
        json_write_item(writer, item);
    }
}

static void write_slow_json(struct json_writer *writer, const struct profile *profile)
{
    AUTO(slow_calls_deinit) struct slow_calls calls;
    slow_calls_init(&calls, profile);
    AUTO(labels_deinit) struct labels labels = {0};
    json_write_list(writer, "slow_calls");
    VECTOR_EACH(slow, &calls.all) {
        const struct profile_thread *thread = &profile->threads.items[slow->call.thread];
        json_auto_t *item = function_json(label_of(&labels, profile, slow));
        json_put(item, "parent",
                 slow->parent == SLOW_CALL_NONE ? json_null() : json_integer(slow->parent));
        json_put_count(item, "pid", thread->pid);
        json_put_count(item, "tid", thread->tid);
        json_put_count(item, "start_ns", slow->call.start_ns);
        json_put_count(item, "duration_ns", slow->call.duration_ns);
        json_put_count(item, "own_ns", slow->own_ns);
        json_write_item(writer, item);
    }
}

void call_times_write_json(struct json_writer *writer, const struct report *report)
{
    const struct profile *profile = report->overview.selection->profile;
    if (report->options.view == REPORT_DURATIONS)
        write_durations_json(writer, report);
    if (profile->tracing.slower_than_ns)
        write_slow_json(writer, profile);
}

uint64_t call_times_json_size(const struct report *report)
{
    const struct profile *profile = report->overview.selection->profile;
    AUTO(labels_deinit) struct labels labels = {0};
    uint64_t size = 0;
    VECTOR_EACH(call, &profile->timeline)
        size += label_size(label_of(&labels, profile, &(struct slow_call){*call}));
    return size;
}
