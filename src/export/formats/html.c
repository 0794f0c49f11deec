/* One offline page: the viewer from web/, around the profile as JSON.
 * web/model/profile.js reads it. */
#include "export/formats/formats.h"
#include "export/formats/page_code.h"
#include "export/json.h"
#include "export/report/report_processes.h"
#include "export/usage.h"

/* Made from web/ by tools/embed_page.py. */
extern const char page_before_data[], page_after_data[];

/* No "<" may reach the page, or a name could end the element that holds the data. */
static int write_json_piece(const char *piece, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++) {
        if (piece[i] == '<')
            fputs("\\u003c", stream);
        else
            fputc_unlocked(piece[i], stream);
    }
    return 0;
}

static void write_member(FILE *stream, const char *key, json_t *value)
{
    fprintf(stream, ",\n\"%s\":", key);
    json_dump_callback(value, write_json_piece, stream, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

static json_t *overview_json(const struct selection *selection)
{
    AUTO(overview_deinit) struct overview overview;
    overview_init(&overview, selection);
    json_t *object = json_object();
    json_put_overview(object, &overview);
    json_object_del(object, "threads");
    json_t *words = json_put_object(object, "words");
    json_put(words, "recording", json_string(overview.recording));
    json_put(words, "wholeness", json_string(overview.wholeness));
    json_put(words, "filtering", json_string(overview.filtering));
    return object;
}

/* By label, for those in a runtime's own code: the language that it runs. */
static struct map find_runtimes(const struct page_stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    struct map languages = {0};
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_binary *binary =
            &profile->binaries.items[profile->functions.items[i].binary];
        if (binary_is_runtime(binary) && stacks->function_labels[i] != PAGE_NONE)
            map_set(&languages, stacks->function_labels[i], binary->language);
    }
    return languages;
}

/* Each is [name, kind, path, whether it is a state]; paths are numbers in the pool. One of a
 * language or its runtime goes on with [language, whether it is the runtime's, title, place]. */
static json_t *labels_json(const struct page_stacks *stacks, struct string_pool *paths)
{
    AUTO(map_deinit) struct map runtimes = find_runtimes(stacks);
    json_t *array = json_array();
    VECTOR_EACH(label, &stacks->labels.all) {
        json_t *item = json_pack("[ssib]", label->name, label_kind_name(label->kind),
                                 (int)string_pool_number(paths, label->binary), label->is_state);
        json_push(array, item);
        uint32_t runs = map_get(&runtimes, label - stacks->labels.all.items);
        if (!label->language && runs == MAP_ABSENT)
            continue;
        json_push(item, json_string(language_names[label->language ?: runs].name));
        json_push(item, json_boolean(!label->language));
        json_push(item, json_string(label->title));
        json_push(item, json_string(label->place));
    }
    return array;
}

/* Each is [pid, tid, process name, name], or null if the filters leave it no samples. */
static json_t *threads_json(const struct page_stacks *stacks)
{
    const struct profile *profile = stacks->profile;
    AUTO_FREE bool *is_shown = xcalloc(profile->threads.count, sizeof *is_shown);
    VECTOR_EACH(metric, &stacks->metrics)
        VECTOR_EACH(sample, &metric->samples)
            is_shown[sample->thread] = true;
    json_t *array = json_array();
    VECTOR_EACH(thread, &profile->threads)
        json_push(array, is_shown[thread - profile->threads.items]
                             ? json_pack("[IIoo]", (json_int_t)thread->pid, (json_int_t)thread->tid,
                                         json_text(thread->process_name), json_text(thread->name))
                             : json_null());
    return array;
}

static json_t *metrics_json(const struct page_stacks *stacks, const struct selection *selection)
{
    json_t *array = json_array();
    for (size_t i = 0; i < stacks->metrics.count; i++) {
        json_t *item = json_push_object(array);
        const struct profile_metric *metric = &stacks->profile->metrics.items[i];
        json_put(item, "name", json_text(metric->name));
        json_put(item, "unit", json_string(metric_unit_names[metric->unit]));
        json_put(item, "has_spans", json_boolean(metric->times == TIMES_SPAN));
        json_put(item, "has_intervals", json_boolean(metric->times == TIMES_INTERVAL));
        json_put(item, "is_level", json_boolean(metric_is_level(metric)));
        json_put(item, "counts_calls", json_boolean(metric->quantity == QUANTITY_CALLS));
        json_put(item, "times_calls", json_boolean(metric->quantity == QUANTITY_CALL_TIME));
        json_put_count(item, "cpu_ns", profile_weight_ns(stacks->profile, i));
        json_put_count(item, "tick_us", stacks->metrics.items[i].tick_us);
        struct selection view = selection_with_metric(selection, i);
        json_put(item, "overview", overview_json(&view));
    }
    return array;
}

static json_t *paths_json(const struct string_pool *paths)
{
    json_t *array = json_array();
    VECTOR_EACH(path, &paths->strings)
        json_push(array, json_text(*path));
    return array;
}

/* Millions of numbers go in strings, which are smaller and quicker to read than arrays. The digits
 * are in base 31, lowest first: '=' to '[', but ']' to '{' for the last. None needs an escape. */
static void write_number(FILE *stream, uint64_t number)
{
    enum { BASE = 31 };
    for (; number >= BASE; number /= BASE)
        fputc_unlocked('=' + (int)(number % BASE), stream);
    fputc_unlocked(']' + (int)number, stream);
}

/* Twice the size of the step from the previous value, and one more if it goes down. */
static void write_step(FILE *stream, uint64_t *previous, uint64_t value)
{
    write_number(stream,
                 value >= *previous ? 2 * (value - *previous) : 2 * (*previous - value) + 1);
    *previous = value;
}

static void write_line(FILE *stream, uint32_t label, uint32_t path, uint32_t number)
{
    write_number(stream, label);
    write_number(stream, path);
    write_number(stream, number);
}

/* Their count; then for each, its count of lines and those lines. */
static void write_frames(FILE *stream, const struct page_stacks *stacks, struct string_pool *paths)
{
    const struct profile *profile = stacks->profile;
    write_number(stream, stacks->frames.count);
    VECTOR_EACH(shown, &stacks->frames) {
        if (shown->frame == PROFILE_NO_FRAME) {
            write_number(stream, 1);
            write_line(stream, shown->marker, string_pool_number(paths, ""), 0);
            continue;
        }
        const struct profile_frame *frame = &profile->frames.items[shown->frame];
        write_number(stream, frame->line_count);
        for (uint32_t i = 0; i < frame->line_count; i++) {
            const struct profile_line *line = &profile->lines.items[frame->first_line + i];
            write_line(stream, stacks->function_labels[line->function],
                       string_pool_number(paths, line->file), line->number);
        }
    }
}

/* Their count; then for each, the distance to its parent, its frame, and perhaps its site. */
static void write_nodes(FILE *stream, const struct page_stacks *stacks)
{
    write_number(stream, stacks->nodes.count);
    VECTOR_EACH(node, &stacks->nodes) {
        write_number(stream, node - stacks->nodes.items - node->parent);
        write_number(stream, node->frame);
        if (stacks->profile->origin.has_call_sites)
            write_number(stream, node->site);
    }
}

/* Their count; then for each, a step in time, its node, its thread, its weight and, for a level,
 * its end, or for a sum, its length. */
static void write_samples(FILE *stream, const struct page_metric *metric, bool is_level)
{
    uint64_t time_us = 0;
    write_number(stream, metric->samples.count);
    VECTOR_EACH(sample, &metric->samples) {
        write_step(stream, &time_us, sample->time_us);
        write_number(stream, sample->node);
        write_number(stream, sample->thread);
        write_number(stream, sample->weight);
        if (is_level)
            write_number(stream, sample->end_us);
        else if (metric->has_sums)
            write_number(stream, sample->length_us);
    }
}

/* The frames, the nodes, and the samples of each metric. */
static void write_numbers(FILE *stream, const struct page_stacks *stacks, struct string_pool *paths)
{
    fputs("\"numbers\":\"", stream);
    write_frames(stream, stacks, paths);
    write_nodes(stream, stacks);
    for (size_t i = 0; i < stacks->metrics.count; i++)
        write_samples(stream, &stacks->metrics.items[i],
                      metric_is_level(&stacks->profile->metrics.items[i]));
    fputc('"', stream);
}

struct error *export_html(FILE *stream, const struct export_source *source)
{
    /* The page folds frames by itself, but could not go on to cut or group the stacks. */
    const struct filter *filter = source->selection->filter;
    bool can_fold = !filter->cuts_callers && filter->grouping == GROUP_BY_FUNCTION;
    AUTO(selection_deinit) struct selection unfolded = {0};
    if (can_fold)
        selection_init_unfolded(&unfolded, source->selection);
    const struct selection *held = can_fold ? &unfolded : source->selection;
    AUTO(page_stacks_deinit) struct page_stacks stacks;
    page_stacks_init(&stacks, held->profile, source->shows_tasks);
    AUTO(string_pool_deinit) struct string_pool paths = {0};

    fprintf(stream, "%s{", page_before_data);
    write_numbers(stream, &stacks, &paths);
    write_member(stream, "metrics", metrics_json(&stacks, source->selection));
    write_member(stream, "has_call_sites", json_boolean(stacks.profile->origin.has_call_sites));
    write_member(stream, "first_metric", json_integer(source->selection->metric));
    write_member(stream, "first_frames",
                 json_string(can_fold ? frames_shown_names[source->selection->frames] : ""));
    write_member(stream, "folds_inlines", json_boolean(can_fold && filter->folds_inlines));
    write_member(stream, "code", page_code_json(&stacks, held, source));
    write_member(stream, "usage", usage_json(source->selection));
    write_member(stream, "processes", report_processes_for_page(source->selection));
    write_member(stream, "threads", threads_json(&stacks));
    write_member(stream, "labels", labels_json(&stacks, &paths));
    write_member(stream, "paths", paths_json(&paths));
    fprintf(stream, "}%s", page_after_data);
    return NULL;
}
