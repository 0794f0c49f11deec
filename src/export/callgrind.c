/* Callgrind's format, version 1, for KCachegrind and callgrind_annotate. */
#include <ctype.h>
#include <inttypes.h>

#include "analysis/call_graph.h"
#include "base/text.h"
#include "export/formats.h"
#include "export/overview.h"

/* Names of one kind. Each is spelled out once, and from then on goes by its number. */
struct names {
    struct string_pool spelled;
    struct map numbers; /* by the address of the text, which may be long */
};

struct writer {
    FILE *stream;
    const struct call_graph *graph;
    struct names objects, files;
    bool *is_spelled; /* by function of the graph */
};

/* Readers skip leading spaces, and take an empty name for a reference to an earlier one. */
static const char *spelling_of(const char *printable)
{
    const char *name = printable + strspn(printable, " ");
    return *name ? name : "???";
}

/* Without a spelling, it refers to an earlier line that had one. */
static void write_position(FILE *stream, const char *key, uint32_t number, const char *spelling)
{
    fprintf(stream, "%s=(%" PRIu32 ")%s%s\n", key, number + 1, spelling ? " " : "", spelling ?: "");
}

static void write_name(FILE *stream, const char *key, struct names *names, const char *raw)
{
    size_t fresh = names->spelled.strings.count;
    uint32_t number = map_get(&names->numbers, (uintptr_t)raw);
    if (number == MAP_ABSENT) {
        AUTO_FREE char *printable = text_printable(raw);
        number = string_pool_number(&names->spelled, spelling_of(printable));
        map_set(&names->numbers, (uintptr_t)raw, number);
    }
    write_position(stream, key, number,
                   number == fresh ? names->spelled.strings.items[number] : NULL);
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
    write_position(writer->stream, key, function,
                   writer->is_spelled[function] ? NULL : spelling_of(name));
    writer->is_spelled[function] = true;
}

/* The format allows a letter, then letters and digits: alloc-bytes becomes AllocBytes. */
static void write_event_name(FILE *stream, const char *metric)
{
    if (!isalpha((unsigned char)*metric))
        fputs("Event", stream);
    bool starts_word = true;
    for (const unsigned char *at = (const unsigned char *)metric; *at; at++) {
        if (isalnum(*at))
            fputc(starts_word ? toupper(*at) : *at, stream);
        starts_word = !isalnum(*at);
    }
}

static void write_events(const struct writer *writer)
{
    const struct call_graph *graph = writer->graph;
    const struct profile_metric *metrics = graph->selection->profile->metrics.items;
    for (size_t column = 0; column < graph->column_count; column++) {
        const struct profile_metric *metric = &metrics[call_graph_swap(graph, column)];
        AUTO_FREE char *raw = xformat("%s (%s)", metric->name, metric_unit_names[metric->unit]);
        AUTO_FREE char *long_name = text_printable(raw);
        fputs("event: ", writer->stream);
        write_event_name(writer->stream, metric->name);
        fprintf(writer->stream, " : %s\n", long_name);
    }
    fputs("events:", writer->stream);
    for (size_t column = 0; column < graph->column_count; column++) {
        fputc(' ', writer->stream);
        write_event_name(writer->stream, metrics[call_graph_swap(graph, column)].name);
    }
    fputc('\n', writer->stream);
}

static void write_description(FILE *stream, const char *kind, const char *text)
{
    if (*text)
        fprintf(stream, "desc: %s: %s\n", kind, text);
}

static void write_header(FILE *stream, const struct selection *selection)
{
    AUTO(overview_deinit) struct overview overview;
    overview_init(&overview, selection);
    fputs("# callgrind format\nversion: 1\ncreator: backstay\n", stream);
    fprintf(stream, "cmd: %s\n", overview.command);
    write_description(stream, "Recording", overview.recording);
    write_description(stream, "Trust", overview.wholeness);
    VECTOR_EACH(caveat, &overview.caveats.all)
        write_description(stream, caveat->is_warning ? "Warning" : "Remark", caveat->text);
    write_description(stream, "Filters", overview.filtering);
    if (!profile_counts_calls(selection->profile))
        write_description(stream, "Warning",
                          "Sampling counts no calls. The format needs a count, so each place that "
                          "calls a function says 1.");
    fputs("positions: line\n", stream);
}

static void write_costs(const struct writer *writer, const uint64_t *costs)
{
    for (size_t column = 0; column < writer->graph->column_count; column++)
        fprintf(writer->stream, " %" PRIu64, costs[column]);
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
    write_name(writer->stream, "ob", &writer->objects, object_of(label));
    write_name(writer->stream, "fl", &writer->files, writer->graph->functions.items[caller].file);
    write_function(writer, "fn", caller);
}

static void write_call(struct writer *writer, const struct graph_arc *arc)
{
    const struct call_graph *graph = writer->graph;
    const struct graph_function *callee = &graph->functions.items[arc->callee];
    const struct label *label = call_graph_label(graph, arc->callee);
    if (strcmp(object_of(label), object_of(call_graph_label(graph, arc->caller))) != 0)
        write_name(writer->stream, "cob", &writer->objects, object_of(label));
    if (strcmp(callee->file, graph->functions.items[arc->caller].file) != 0)
        write_name(writer->stream, "cfi", &writer->files, callee->file);
    write_function(writer, "cfn", arc->callee);
    /* After a count of 0, readers take the cost for the caller's own. */
    fprintf(writer->stream, "calls=%" PRIu64 " %" PRIu32 "\n", MAX(arc->calls, 1),
            callee->first_line);
}

struct error *export_callgrind(FILE *stream, const struct export_source *source)
{
    AUTO(call_graph_deinit) struct call_graph graph;
    call_graph_build(&graph, source->selection, source->shows_tasks);
    uint64_t totals[CALL_GRAPH_MAX_COLUMNS] = {0};
    VECTOR_EACH(arc, &graph.arcs)
        for (size_t column = 0; arc->callee == CALL_GRAPH_SELF && column < COUNT_OF(totals);
             column++)
            totals[column] += arc->costs[column];

    AUTO_FREE bool *is_spelled = xcalloc(graph.functions.count, sizeof *is_spelled);
    struct writer writer = {stream, &graph, .is_spelled = is_spelled};
    write_header(stream, source->selection);
    write_events(&writer);
    fputs("summary:", stream);
    write_costs(&writer, totals);
    VECTOR_EACH(arc, &graph.arcs) {
        if (arc == graph.arcs.items || arc->caller != arc[-1].caller)
            write_caller(&writer, arc->caller);
        if (arc->callee != CALL_GRAPH_SELF)
            write_call(&writer, arc);
        fprintf(stream, "%" PRIu32, arc->line);
        write_costs(&writer, arc->costs);
    }
    fputs("\ntotals:", stream);
    write_costs(&writer, totals);
    names_deinit(&writer.objects);
    names_deinit(&writer.files);
    return NULL;
}
