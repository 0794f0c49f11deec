/* Callgrind's format, version 1, for KCachegrind and callgrind_annotate. */
#include "export/formats/callgrind.h"

#include <ctype.h>
#include <inttypes.h>

#include "analysis/tree/call_graph.h"
#include "base/hash.h"
#include "base/sort.h"
#include "base/text.h"
#include "export/formats/formats.h"
#include "export/overview.h"

/* Names of one kind. Each is spelled out once, and from then on goes by its number. */
struct names {
    struct string_pool spelled;
    struct map numbers; /* by the address of the text, which may be long */
};

struct writer {
    FILE *stream;
    const struct callgrind_style *style;
    struct call_graph *graph;
    size_t columns[CALL_GRAPH_MAX_COLUMNS], column_count; /* those of the graph that are written */
    struct names objects, files;
    bool *is_spelled; /* by function of the graph */
};

/* Of one frame, in the graph's columns. */
struct own_costs {
    uint64_t key; /* its function, and then its file */
    uint32_t frame;
    uint64_t costs[CALL_GRAPH_MAX_COLUMNS];
};

const struct callgrind_style callgrind_usual_style = {.numbers_names = true, .has_lines = true};

/* Readers skip leading spaces, and take an empty name for a reference to an earlier one. */
static const char *spelling_of(const char *printable)
{
    const char *name = printable + strspn(printable, " ");
    return *name ? name : "???";
}

static void write_reference(const struct writer *writer, const char *key, uint32_t number,
                            const char *spelling, bool is_new)
{
    if (!writer->style->numbers_names)
        fprintf(writer->stream, "%s=%s\n", key, spelling);
    else
        fprintf(writer->stream, "%s=(%" PRIu32 ")%s%s\n", key, number + 1, is_new ? " " : "",
                is_new ? spelling : "");
}

static void write_name(const struct writer *writer, const char *key, struct names *names,
                       const char *raw)
{
    size_t fresh = names->spelled.strings.count;
    uint32_t number = map_get(&names->numbers, (uintptr_t)raw);
    if (number == MAP_ABSENT) {
        AUTO_FREE char *printable = text_printable(raw);
        number = string_pool_number(&names->spelled, spelling_of(printable));
        map_set(&names->numbers, (uintptr_t)raw, number);
    }
    write_reference(writer, key, number, names->spelled.strings.items[number], number == fresh);
}

static void names_deinit(struct names *names)
{
    string_pool_deinit(&names->spelled);
    map_deinit(&names->numbers);
}

/* KCachegrind ties a function's number to the file and the object with which it first came, so
 * functions that only share a name must not share a number. */
static void write_function(struct writer *writer, const char *key, uint32_t function)
{
    const char *name = call_graph_label(writer->graph, function)->name;
    write_reference(writer, key, function, spelling_of(name), !writer->is_spelled[function]);
    writer->is_spelled[function] = true;
}

static bool is_count(const struct profile *profile)
{
    const struct profile_metric *instructions = profile_find_metric(profile, QUANTITY_INSTRUCTIONS);
    return instructions && instructions->method == METHOD_EXACT;
}

static const struct profile_metric *metric_of(const struct call_graph *graph, size_t column)
{
    return &graph->selection->profile->metrics.items[call_graph_swap(graph, column)];
}

/* A count has Callgrind's own events, among which calls are not. */
static void choose_columns(struct writer *writer)
{
    const struct call_graph *graph = writer->graph;
    for (size_t column = 0; column < graph->column_count; column++)
        if (column == 0 || !is_count(graph->selection->profile) ||
            metric_of(graph, column)->quantity != QUANTITY_CALLS)
            writer->columns[writer->column_count++] = column;
}

/* The format allows a letter, then letters and digits: alloc-bytes becomes AllocBytes. */
static void write_event_name(FILE *stream, const struct profile_metric *metric)
{
    bool is_callgrinds =
        metric->quantity == QUANTITY_INSTRUCTIONS && metric->method == METHOD_EXACT;
    const char *name = is_callgrinds ? "Ir" : metric->name;
    if (!isalpha((unsigned char)*name))
        fputs("Event", stream);
    bool starts_word = true;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (isalnum(*at))
            fputc(starts_word ? toupper(*at) : *at, stream);
        starts_word = !isalnum(*at);
    }
}

static void write_events(const struct writer *writer)
{
    for (size_t i = 0; i < writer->column_count; i++) {
        const struct profile_metric *metric = metric_of(writer->graph, writer->columns[i]);
        AUTO_FREE char *raw = xformat("%s (%s)", metric->name, metric_unit_names[metric->unit]);
        AUTO_FREE char *long_name = text_printable(raw);
        fputs("event: ", writer->stream);
        write_event_name(writer->stream, metric);
        fprintf(writer->stream, " : %s\n", long_name);
    }
    fputs("events:", writer->stream);
    for (size_t i = 0; i < writer->column_count; i++) {
        fputc(' ', writer->stream);
        write_event_name(writer->stream, metric_of(writer->graph, writer->columns[i]));
    }
    fputc('\n', writer->stream);
}

static void write_description(FILE *stream, const char *kind, const char *text)
{
    if (*text)
        fprintf(stream, "desc: %s: %s\n", kind, text);
}

static void write_part(FILE *stream, const struct callgrind_part *part)
{
    AUTO_FREE char *trigger = text_printable(part->trigger);
    fprintf(stream, "pid: %" PRIu32 "\npart: %" PRIu32 "\n", part->pid, part->number);
    if (part->thread)
        fprintf(stream, "thread: %" PRIu32 "\n", part->thread);
    write_description(stream, "Trigger", trigger);
}

static void write_header(const struct writer *writer, const struct callgrind_part *part)
{
    const struct selection *selection = writer->graph->selection;
    const struct callgrind_style *style = writer->style;
    FILE *stream = writer->stream;
    AUTO(overview_deinit) struct overview overview;
    overview_init(&overview, selection);
    fputs("# callgrind format\nversion: 1\ncreator: backstay\n", stream);
    fprintf(stream, "cmd: %s\n", overview.command);
    if (part)
        write_part(stream, part);
    write_description(stream, "Recording", overview.recording);
    write_description(stream, "Trust", overview.wholeness);
    VECTOR_EACH(caveat, &overview.caveats.all)
        write_description(stream, caveat->is_warning ? "Warning" : "Remark", caveat->text);
    if (!part)
        write_description(stream, "Filters", overview.filtering);
    if (!profile_counts_calls(selection->profile))
        write_description(stream, "Warning",
                          "Sampling counts no calls. The format needs a count, so each place that "
                          "calls a function says 1.");
    fprintf(stream, "positions:%s%s\n", style->has_addresses ? " instr" : "",
            style->has_lines || !style->has_addresses ? " line" : "");
    write_events(writer);
}

static void write_position(const struct writer *writer, uint64_t address, uint32_t line)
{
    const struct callgrind_style *style = writer->style;
    if (style->has_addresses)
        fprintf(writer->stream, "0x%" PRIx64 "%s", address, style->has_lines ? " " : "");
    if (style->has_lines || !style->has_addresses)
        fprintf(writer->stream, "%" PRIu32, style->has_lines ? line : 0);
}

static void write_costs(const struct writer *writer, const uint64_t *costs)
{
    for (size_t i = 0; i < writer->column_count; i++)
        fprintf(writer->stream, " %" PRIu64, costs[writer->columns[i]]);
    fputc('\n', writer->stream);
}

/* A language's function is in no object file. */
static const char *object_of(const struct label *label)
{
    return label->language ? language_names[label->language].name : label->binary;
}

static void write_caller(struct writer *writer, uint32_t caller)
{
    const struct label *label = call_graph_label(writer->graph, caller);
    fputc('\n', writer->stream);
    write_name(writer, "ob", &writer->objects, object_of(label));
    write_name(writer, "fl", &writer->files, writer->graph->functions.items[caller].file);
    write_function(writer, "fn", caller);
}

static void write_call(struct writer *writer, const struct graph_arc *arc)
{
    const struct call_graph *graph = writer->graph;
    const struct graph_function *callee = &graph->functions.items[arc->callee];
    const struct label *label = call_graph_label(graph, arc->callee);
    if (strcmp(object_of(label), object_of(call_graph_label(graph, arc->caller))) != 0)
        write_name(writer, "cob", &writer->objects, object_of(label));
    if (strcmp(callee->file, graph->functions.items[arc->caller].file) != 0)
        write_name(writer, "cfi", &writer->files, callee->file);
    write_function(writer, "cfn", arc->callee);
    /* After a count of 0, readers take the cost for the caller's own. */
    fprintf(writer->stream, "calls=%" PRIu64 " ", MAX(arc->calls, 1));
    write_position(writer, 0, callee->first_line);
    fputc('\n', writer->stream);
}

static void write_arcs(struct writer *writer, bool writes_self)
{
    const struct call_graph *graph = writer->graph;
    uint32_t caller = CALL_GRAPH_SELF;
    VECTOR_EACH(arc, &graph->arcs) {
        if (arc->callee == CALL_GRAPH_SELF && !writes_self)
            continue;
        if (arc->caller != caller)
            write_caller(writer, caller = arc->caller);
        if (arc->callee != CALL_GRAPH_SELF)
            write_call(writer, arc);
        write_position(writer, 0, arc->line);
        write_costs(writer, arc->costs);
    }
}

static const struct profile_line *innermost_line(const struct profile *profile, uint32_t frame)
{
    const struct profile_frame *place = &profile->frames.items[frame];
    return &profile->lines.items[place->first_line + place->line_count - 1];
}

struct own_rows {
    VECTOR(struct own_costs) all;
    struct map by_label; /* the graph's functions */
    struct map by_name;  /* likewise, for the profile's */
    struct map by_place; /* the rows */
    struct map files;
};

static void own_rows_deinit(struct own_rows *rows)
{
    vector_deinit(&rows->all);
    map_deinit(&rows->by_label);
    map_deinit(&rows->by_name);
    map_deinit(&rows->by_place);
    map_deinit(&rows->files);
}

/* Of the graph's functions with that name, the first. One that has no context is added. */
static uint32_t function_of(struct call_graph *graph, struct own_rows *rows, uint32_t frame)
{
    const struct profile *profile = graph->selection->profile;
    const struct profile_line *line =
        &profile->lines.items[profile->frames.items[frame].first_line];
    uint32_t known = map_get(&rows->by_name, line->function);
    if (known != MAP_ABSENT)
        return known;
    uint32_t label = labels_add_function(&graph->labels, profile, line->function);
    return map_intern(&rows->by_name, line->function,
                      vector_intern(&graph->functions, &rows->by_label, label,
                                    (struct graph_function){label, 0, line->file}));
}

/* Without addresses, the instructions of one line share a row. */
static void gather_own_costs(const struct writer *writer, struct own_rows *rows)
{
    struct call_graph *graph = writer->graph;
    const struct profile *profile = graph->selection->profile;
    VECTOR_EACH(function, &graph->functions)
        map_intern(&rows->by_label, function->label, function - graph->functions.items);
    VECTOR_EACH(cost, &profile->own_costs) {
        size_t column = call_graph_swap(graph, cost->metric);
        if (column >= graph->column_count || !selection_admits_own_cost(graph->selection, cost))
            continue;
        const struct profile_line *line = innermost_line(profile, cost->frame);
        uint32_t function = function_of(graph, rows, cost->frame);
        uint32_t file = map_intern(&rows->files, hash_number(function) ^ (uintptr_t)line->file,
                                   rows->files.count);
        uint64_t place = map_pair(file, writer->style->has_addresses ? cost->frame : line->number);
        uint32_t row = vector_intern(&rows->all, &rows->by_place, place,
                                     (struct own_costs){map_pair(function, file), cost->frame});
        rows->all.items[row].costs[column] += cost->weight;
    }
    vector_sort_by(&rows->all, key);
}

/* As in Callgrind's own files, what is inlined belongs to the function, at a line of its own file.
 */
static void write_own_costs(struct writer *writer, const struct own_rows *rows)
{
    const struct profile *profile = writer->graph->selection->profile;
    const char *file = NULL;
    VECTOR_EACH(row, &rows->all) {
        uint32_t function = row->key >> 32;
        if (row == rows->all.items || function != row[-1].key >> 32) {
            write_caller(writer, function);
            file = writer->graph->functions.items[function].file;
        }
        const struct profile_line *line = innermost_line(profile, row->frame);
        if (strcmp(line->file, file) != 0)
            write_name(writer, "fi", &writer->files, file = line->file);
        write_position(writer, profile->frames.items[row->frame].link_address, line->number);
        write_costs(writer, row->costs);
    }
}

void callgrind_write(FILE *stream, const struct export_source *source,
                     const struct callgrind_style *style, const struct callgrind_part *part)
{
    AUTO(call_graph_deinit) struct call_graph graph;
    call_graph_build(&graph, source->selection, source->shows_tasks);
    uint64_t totals[CALL_GRAPH_MAX_COLUMNS] = {0};
    VECTOR_EACH(arc, &graph.arcs)
        for (size_t column = 0; arc->callee == CALL_GRAPH_SELF && column < COUNT_OF(totals);
             column++)
            totals[column] += arc->costs[column];

    struct writer writer = {stream, style, &graph};
    struct own_rows rows = {0};
    bool has_own_costs = selection_has_own_costs(source->selection) &&
                         !metric_is_of_calls(selection_metric(source->selection));
    if (has_own_costs)
        gather_own_costs(&writer, &rows);
    writer.is_spelled = xcalloc(graph.functions.count, sizeof *writer.is_spelled);
    choose_columns(&writer);
    write_header(&writer, part);
    fputs("summary:", stream);
    write_costs(&writer, totals);
    write_arcs(&writer, !has_own_costs);
    write_own_costs(&writer, &rows);
    fputs("\ntotals:", stream);
    write_costs(&writer, totals);
    free(writer.is_spelled);
    names_deinit(&writer.objects);
    names_deinit(&writer.files);
    own_rows_deinit(&rows);
}

struct error *export_callgrind(FILE *stream, const struct export_source *source)
{
    callgrind_write(stream, source, &callgrind_usual_style, NULL);
    return NULL;
}
