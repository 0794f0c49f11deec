#include "export/report/call_times.h"

#include "analysis/durations.h"
#include "analysis/slow_calls.h"
#include "base/clock.h"
#include "export/report/table.h"

enum { USUAL_SLOW_ROWS = 25, DEEPEST_INDENT = 24, LEAST_QUICK_ROWS = 8 };

static const struct {
    struct figure heading;
    const char *key;
} percentiles[PROFILE_PERCENTILES] = {
    {{"Median"}, "median_ns"}, {{"90%"}, "p90_ns"},         {{"99%"}, "p99_ns"},
    {{"99.9%"}, "p999_ns"},    {{"Longest"}, "longest_ns"},
};

_Static_assert((int)PROFILE_PERCENTILES <= (int)TABLE_MAX_FIGURES, "each needs a column");

static const char *call_end_name(enum profile_call_end end)
{
    static const char *const names[PROFILE_CALL_ENDS] = {
        [PROFILE_CALL_RETURNED] = "returned",
        [PROFILE_CALL_UNWOUND] = "unwound",
        [PROFILE_CALL_UNFINISHED] = "unfinished",
    };
    return names[end];
}

/* With a mark if it may have been more. */
static struct figure bounded(struct figure figure, bool is_at_least)
{
    struct figure marked;
    snprintf(marked.text, sizeof marked.text, "%s%.27s", is_at_least ? "≥" : "", figure.text);
    return marked;
}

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
    bool has_unfinished = false;
    size_t shown = MIN(durations.all.count, report->options.max_rows);
    for (size_t i = 0; i < shown; i++) {
        const struct function_durations *function = &durations.all.items[i];
        struct figure calls = figure_count(function->calls);
        struct table_row row = {.name = function->label->title, .binary = calls.text};
        for (size_t column = 0; column < PROFILE_PERCENTILES; column++)
            row.figures[column] =
                bounded(figure_duration(function->ns[column]), function->is_at_least[column]);
        has_unfinished |= function->unfinished_calls != 0;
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
    if (has_unfinished)
        prose_format(prose, STYLE_FAINT, "",
                     "≥ means at least: the end of a call was not seen, as when the program exits "
                     "or is killed in it.");
}

static const struct label *label_of(struct labels *labels, const struct profile *profile,
                                    uint32_t node)
{
    uint32_t line = profile_node_frame(profile, node)->first_line;
    uint32_t number = labels_add_function(labels, profile, profile->lines.items[line].function);
    return &labels->all.items[number];
}

static int compare_lengths(const void *left, const void *right)
{
    const struct slow_call *const *a = left, *const *b = right;
    return COMPARE((*a)->is_backdrop, (*b)->is_backdrop) ?: COMPARE((*b)->call.duration_ns, (*a)->call.duration_ns) ?: COMPARE(*a, *b);
}

/* By call: whether it is among the longest, or a caller of one. Backdrops come last, or a server's
 * threads would leave no room for its requests. The caller frees it. */
static bool *choose_longest(const struct slow_calls *calls, size_t count)
{
    AUTO_VECTOR(const struct slow_call *) ranked = {0};
    VECTOR_EACH(slow, &calls->all)
        vector_push(&ranked, slow);
    vector_sort(&ranked, compare_lengths);
    bool *is_chosen = xcalloc(calls->all.count, sizeof *is_chosen);
    for (size_t i = 0; i < MIN(count, ranked.count); i++)
        for (uint32_t at = ranked.items[i] - calls->all.items;
             at != SLOW_CALL_NONE && !is_chosen[at]; at = calls->all.items[at].parent)
            is_chosen[at] = true;
    return is_chosen;
}

struct slow_table {
    struct table table;
    struct labels labels;
    const struct profile *profile;
    bool has_unfinished, has_gaps;
};

static void slow_table_deinit(struct slow_table *rows)
{
    table_deinit(&rows->table);
    labels_deinit(&rows->labels);
}

static void add_indented(struct slow_table *rows, struct table_row row, uint32_t depth)
{
    AUTO_FREE char *indent = xformat("%*s", 2 * (int)MIN(depth, DEEPEST_INDENT), "");
    row.guides = indent;
    table_add(&rows->table, row);
}

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The time that a callee must exceed to be among the longest. */
static uint64_t find_cut_ns(const struct quick_callees *callees, size_t count)
{
    AUTO_VECTOR(uint64_t) lengths = {0};
    VECTOR_EACH(callee, &callees->all)
        vector_push(&lengths, callee->duration_ns);
    vector_sort(&lengths, compare_descending);
    return count < lengths.count ? lengths.items[count] : 0;
}

static struct figure own_figure(uint64_t ns, const struct profile_call *call)
{
    return call->has_all_callees ? figure_duration(ns) : (struct figure){"?"};
}

static void add_quick_rows(struct slow_table *rows, const struct slow_call *slow,
                           const struct quick_callees *callees, size_t most)
{
    uint64_t cut_ns = find_cut_ns(callees, most);
    bool is_at_least = !slow->call.has_all_callees;
    size_t left = callees->all.count;
    VECTOR_EACH(callee, &callees->all) {
        if (callee->duration_ns <= cut_ns)
            continue;
        uint32_t label = labels_add_function(&rows->labels, rows->profile, callee->function);
        struct table_row row = {{{""},
                                 bounded(figure_duration(callee->duration_ns), is_at_least),
                                 own_figure(callee->own_ns, &slow->call),
                                 bounded(figure_count(callee->calls), is_at_least)},
                                .name = rows->labels.all.items[label].title};
        add_indented(rows, row, slow->depth + 1 + callee->depth);
        left--;
    }
    AUTO_FREE char *rest = xformat("(and %s more)", figure_count(left).text);
    if (left)
        add_indented(rows, (struct table_row){.name = rest, .style = STYLE_FAINT}, slow->depth + 1);
}

static uint64_t own_ns(const struct slow_call *slow, const struct quick_callees *callees)
{
    return slow->rest_ns - MIN(slow->rest_ns, callees->duration_ns);
}

static void add_slow_rows(struct slow_table *rows, const struct slow_call *slow, size_t most_quick)
{
    const struct profile_call *call = &slow->call;
    AUTO(quick_callees_deinit) struct quick_callees callees;
    quick_callees_init(&callees, rows->profile, call);
    bool is_unfinished = call->end == PROFILE_CALL_UNFINISHED;
    AUTO_FREE char *thread = xformat("%u", rows->profile->threads.items[call->thread].tid);
    AUTO_FREE char *remark = xformat(" (%s)", call_end_name(call->end));
    struct table_row row = {{{""},
                             bounded(figure_duration(call->duration_ns), is_unfinished),
                             own_figure(own_ns(slow, &callees), call)},
                            .name = label_of(&rows->labels, rows->profile, call->node)->title,
                            .remark = call->end ? remark : NULL,
                            .binary = thread};
    snprintf(row.figures[0].text, sizeof row.figures[0].text, "%.6f s",
             (double)call->start_ns / SECOND);
    add_indented(rows, row, slow->depth);
    add_quick_rows(rows, slow, &callees, most_quick);
    rows->has_unfinished |= is_unfinished;
    rows->has_gaps |= !call->has_all_callees;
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
    AUTO(slow_table_deinit) struct slow_table rows = {.profile = profile};
    table_add(&rows.table, (struct table_row){{{"Start"}, {"Took"}, {"Self"}, {"Calls"}},
                                              .name = "Call and callees",
                                              .binary = "Thread"});
    VECTOR_EACH(slow, &calls.all)
        if (is_chosen[slow - calls.all.items])
            add_slow_rows(&rows, slow, MAX(most / 3, LEAST_QUICK_ROWS));
    write_table(prose, &rows.table);
    prose_format(prose, STYLE_FAINT, "",
                 "A row without a start adds up the quicker calls within one slow call.%s%s%s",
                 rows.has_unfinished
                     ? " The end of an unfinished call was not seen: it took at least that long."
                     : "",
                 rows.has_gaps ? " Where own time is ?, quicker calls may be missing." : "",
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
        json_put_count(item, "unfinished_calls", function->unfinished_calls);
        for (size_t i = 0; i < PROFILE_PERCENTILES; i++)
            json_put_count(item, percentiles[i].key, function->ns[i]);
        json_t *at_least = json_put_array(item, "at_least");
        for (size_t i = 0; i < PROFILE_PERCENTILES; i++)
            if (function->is_at_least[i])
                json_push(at_least, json_string(percentiles[i].key));
        json_write_item(writer, item);
    }
}

static json_t *parent_json(uint32_t parent)
{
    return parent == SLOW_CALL_NONE ? json_null() : json_integer(parent);
}

static void put_callees(json_t *item, struct labels *labels, const struct profile *profile,
                        const struct quick_callees *callees)
{
    json_t *list = json_put_array(item, "quick_callees");
    VECTOR_EACH(callee, &callees->all) {
        uint32_t label = labels_add_function(labels, profile, callee->function);
        json_t *sum = function_json(&labels->all.items[label]);
        json_put(sum, "parent", parent_json(callee->parent));
        json_put_count(sum, "calls", callee->calls);
        json_put_count(sum, "duration_ns", callee->duration_ns);
        json_push(list, sum);
    }
}

void call_times_put_details(json_t *item, struct labels *labels, const struct profile *profile,
                            const struct profile_call *call)
{
    json_put(item, "end", json_string(call_end_name(call->end)));
    json_put(item, "is_at_least", json_boolean(call->end == PROFILE_CALL_UNFINISHED));
    if (!profile->tracing.slower_than_ns)
        return;
    AUTO(quick_callees_deinit) struct quick_callees callees;
    quick_callees_init(&callees, profile, call);
    json_put(item, "has_all_callees", json_boolean(call->has_all_callees));
    put_callees(item, labels, profile, &callees);
}

uint64_t call_times_details_size(struct labels *labels, const struct profile *profile,
                                 const struct profile_call *call)
{
    uint64_t size = 0;
    for (size_t i = call->first_callee; i < call->first_callee + call->callee_count; i++)
        size += label_size(label_of(labels, profile, profile->callees.items[i].node));
    return size;
}

static void write_slow_json(struct json_writer *writer, const struct profile *profile)
{
    AUTO(slow_calls_deinit) struct slow_calls calls;
    slow_calls_init(&calls, profile);
    AUTO(labels_deinit) struct labels labels = {0};
    json_write_list(writer, "slow_calls");
    VECTOR_EACH(slow, &calls.all) {
        const struct profile_thread *thread = &profile->threads.items[slow->call.thread];
        json_auto_t *item = function_json(label_of(&labels, profile, slow->call.node));
        json_put(item, "parent", parent_json(slow->parent));
        json_put_count(item, "pid", thread->pid);
        json_put_count(item, "tid", thread->tid);
        json_put_count(item, "start_ns", slow->call.start_ns);
        json_put_count(item, "duration_ns", slow->call.duration_ns);
        json_put_count(item, "own_ns", slow->rest_ns);
        call_times_put_details(item, &labels, profile, &slow->call);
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
        size += label_size(label_of(&labels, profile, call->node)) +
                call_times_details_size(&labels, profile, call);
    return size;
}
