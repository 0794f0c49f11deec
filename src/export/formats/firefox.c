/* The Firefox Profiler's processed format, in the first version whose threads share their tables.
 * The Profiler upgrades it as it loads. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/formats/formats.h"
#include "export/formats/stack_table.h"
#include "export/formats/tracks.h"
#include "export/json.h"

enum { PROCESSED_VERSION = 60, GECKO_VERSION = 32, PHASE_INTERVAL = 1 };

static const char *const category_colors[LABEL_KINDS] = {
    [LABEL_FUNCTION] = "yellow",
    [LABEL_KERNEL] = "blue",
    [LABEL_BROKEN] = "red",
    [LABEL_TASK] = "grey", /* which makes it the default, and there must be one */
};

static const char *const language_colors[LANGUAGES] = {
    [LANGUAGE_PYTHON] = "green", [LANGUAGE_JAVA] = "brown", [LANGUAGE_JAVASCRIPT] = "orange",
    [LANGUAGE_RUBY] = "magenta", [LANGUAGE_PHP] = "purple", [LANGUAGE_PERL] = "lightblue",
    [LANGUAGE_LUA] = "lightred",
};

/* Those of the languages follow those of the kinds. */
static int64_t category_of(const struct label *label)
{
    return label->language ? LABEL_KINDS + label->language - 1 : label->kind;
}

/* A table is filled row by row, and written as a JSON array for each column. There can be many
 * millions of rows, so they do not go through Jansson. */
#define FIREFOX_NULL INT64_MIN

struct firefox_column {
    const char *key;      /* NULL ends a list of columns */
    const char *constant; /* the JSON of every cell, or NULL; such columns come last */
    bool is_time;         /* cells are nanoseconds, and are written as milliseconds */
    bool is_flag;         /* cells are written as true or false */
};

/* Set the columns, and zero the rest. */
struct firefox_table {
    const struct firefox_column *columns;
    size_t length;
    VECTOR(int64_t) cells;
};

static size_t width_of(const struct firefox_table *table)
{
    size_t width = 0;
    while (table->columns[width].key && !table->columns[width].constant)
        width++;
    return width;
}

/* Takes a cell for each column that is not constant. */
static void firefox_table_add(struct firefox_table *table, const int64_t *cells)
{
    for (size_t i = 0, width = width_of(table); i < width; i++)
        vector_push(&table->cells, cells[i]);
    table->length++;
}

#define FIREFOX_ROW(table, ...) firefox_table_add(table, (const int64_t[]){__VA_ARGS__})

static void write_cell(FILE *stream, const struct firefox_column *column, int64_t cell)
{
    if (cell == FIREFOX_NULL)
        fputs("null", stream);
    else if (column->is_flag)
        fputs(cell ? "true" : "false", stream);
    else if (column->is_time)
        fprintf(stream, "%" PRIu64 ".%06" PRIu64, cell / MILLISECOND, cell % MILLISECOND);
    else
        fprintf(stream, "%" PRId64, cell);
}

/* Writes the columns and the length into an open object, closes it, and frees the rows. */
static void firefox_table_finish(struct firefox_table *table, FILE *stream)
{
    size_t width = width_of(table);
    for (const struct firefox_column *column = table->columns; column->key; column++) {
        fprintf(stream, "\"%s\":[", column->key);
        for (size_t row = 0; row < table->length; row++) {
            if (row)
                fputc(',', stream);
            if (column->constant)
                fputs(column->constant, stream);
            else
                write_cell(stream, column,
                           table->cells.items[row * width + (column - table->columns)]);
        }
        fputs("],\n", stream);
    }
    fprintf(stream, "\"length\":%zu}", table->length);
    vector_deinit(&table->cells);
}

struct writer {
    FILE *stream;
    const struct profile *profile;
    struct stack_table stacks;
    struct string_pool strings;
    struct map indices; /* of the strings, by address: a long name may be needed for every call */
    uint64_t end_ns;
    struct map libraries; /* their numbers, by binary; a source file is none */
};

/* The text must outlive the writer. */
static int64_t text_index(struct writer *writer, const char *text)
{
    if (map_get(&writer->indices, (uintptr_t)text) == MAP_ABSENT)
        map_set(&writer->indices, (uintptr_t)text, string_pool_number(&writer->strings, text));
    return map_get(&writer->indices, (uintptr_t)text);
}

static void write_samples(struct writer *writer, const struct track *track)
{
    static const char *const weight_types[UNIT_KINDS] = {
        [UNIT_COUNT] = "samples", [UNIT_NANOSECONDS] = "tracing-ms", [UNIT_BYTES] = "bytes"};
    enum metric_unit unit = writer->profile->metrics.items[track->metric].unit;
    uint64_t cpu_ns = profile_weight_ns(writer->profile, track->metric);
    const struct firefox_column columns[] = {
        {"stack"},
        {"time", .is_time = true},
        {"weight", .is_time = unit == UNIT_NANOSECONDS},
        {cpu_ns ? "threadCPUDelta" : NULL},
        {0},
    };
    struct firefox_table table = {columns};
    VECTOR_EACH(sample, &track->samples) {
        FIREFOX_ROW(&table, stack_table_add(&writer->stacks, *sample), (*sample)->time_ns,
                    (*sample)->weight, (*sample)->weight * cpu_ns);
        writer->end_ns = MAX(writer->end_ns, (*sample)->time_ns + MAX(cpu_ns, MICROSECOND));
    }
    fprintf(writer->stream, "\"samples\":{\"weightType\":\"%s\",", weight_types[unit]);
    firefox_table_finish(&table, writer->stream);
}

static void write_calls(struct writer *writer, const struct track *track)
{
    static const struct firefox_column columns[] = {
        {"name"},
        {"startTime", .is_time = true},
        {"endTime", .is_time = true},
        {"phase"},
        {"category"},
        {"data", "null"},
        {0},
    };
    struct firefox_table table = {columns};
    VECTOR_EACH(call, &track->calls) {
        uint32_t frame = writer->profile->nodes.items[(*call)->node].frame;
        uint32_t place = stack_table_place(&writer->stacks, frame, 0);
        const struct label *label =
            stack_table_label(&writer->stacks, &writer->stacks.places.items[place]);
        uint64_t end_ns = (*call)->start_ns + (*call)->duration_ns;
        FIREFOX_ROW(&table, text_index(writer, label->name), (*call)->start_ns, end_ns,
                    PHASE_INTERVAL, label->kind);
        writer->end_ns = MAX(writer->end_ns, end_ns);
    }
    fputs(",\"markers\":{", writer->stream);
    firefox_table_finish(&table, writer->stream);
}

/* A thread has one kind of weight, so each further metric has threads of its own. */
static void write_thread(struct writer *writer, const struct track *track, bool is_selected)
{
    const struct profile_thread *task = track->thread;
    const char *metric = writer->profile->metrics.items[track->metric].name;
    AUTO_FREE char *name = xformat(is_selected ? "%s" : "%s (%s)", task->name, metric);
    AUTO_FREE char *tid = xformat(is_selected ? "%u" : "%u.%u", task->tid, track->metric);
    AUTO_FREE char *pid = xformat("%u", task->pid);
    json_auto_t *thread = memory_check(json_pack(
        "{so so ss ss sb ss si sn si sn s[]}", "name", json_text(name), "processName",
        json_text(task->process_name), "pid", pid, "tid", tid, "isMainThread",
        is_selected && task->pid == task->tid, "processType", "default", "processStartupTime", 0,
        "processShutdownTime", "registerTime", 0, "unregisterTime", "pausedRanges"));
    fputc('{', writer->stream);
    json_dumpf(thread, writer->stream, JSON_COMPACT | JSON_EMBED);
    fputs(",\n", writer->stream);
    write_samples(writer, track);
    write_calls(writer, track);
    fputc('}', writer->stream);
}

static void write_stacks(const struct writer *writer)
{
    static const struct firefox_column columns[] = {{"frame"}, {"prefix"}, {0}};
    struct firefox_table table = {columns};
    VECTOR_EACH(entry, &writer->stacks.entries)
        FIREFOX_ROW(&table, entry->place,
                    entry->caller == STACK_NONE ? FIREFOX_NULL : entry->caller);
    fputs("\"stackTable\":{", writer->stream);
    firefox_table_finish(&table, writer->stream);
}

/* The tables that frames refer to, and the numbers of their rows. */
struct code {
    struct firefox_table functions, sources, symbols;
    struct map function_rows, source_rows, symbol_rows;
};

static int64_t source_row(struct writer *writer, struct code *code, const char *file)
{
    if (!*file)
        return FIREFOX_NULL;
    uint32_t name = text_index(writer, file);
    uint32_t row = map_intern(&code->source_rows, name, code->sources.length);
    if (row == code->sources.length)
        FIREFOX_ROW(&code->sources, name);
    return row;
}

/* A resource has the number of its library. The Profiler can leave out all but JavaScript, and so
 * every language passes for that. */
static int64_t function_row(struct writer *writer, struct code *code,
                            const struct stack_place *place, int64_t library)
{
    const struct label *label = stack_table_label(&writer->stacks, place);
    int64_t source = source_row(writer, code, place->file);
    uint32_t row =
        map_intern(&code->function_rows, map_pair(place->label, *place->file ? source + 1 : 0),
                   code->functions.length);
    if (row == code->functions.length)
        FIREFOX_ROW(&code->functions, text_index(writer, label->title), library, source,
                    label->language);
    return row;
}

/* The function in whose machine code a place lies. The Profiler tells inlined calls by it. */
static int64_t symbol_row(struct writer *writer, struct code *code, const struct stack_place *place)
{
    const struct profile_frame *frame = &writer->profile->frames.items[place->frame];
    const struct stack_place *outermost = place - place->inline_depth;
    uint32_t row = map_intern(&code->symbol_rows, outermost->label, code->symbols.length);
    if (row == code->symbols.length)
        FIREFOX_ROW(&code->symbols, map_get(&writer->libraries, frame->binary),
                    (uint32_t)(frame->link_address - frame->offset),
                    text_index(writer, stack_table_label(&writer->stacks, outermost)->name));
    return row;
}

static void write_frames(struct writer *writer, struct code *code)
{
    static const struct firefox_column columns[] = {
        {"func"},
        {"category"},
        {"line"},
        {"inlineDepth"},
        {"address"},
        {"nativeSymbol"},
        {"subcategory", "0"},
        {"innerWindowID", "0"},
        {"column", "null"},
        {0},
    };
    struct firefox_table table = {columns};
    VECTOR_EACH(place, &writer->stacks.places) {
        int64_t category = category_of(stack_table_label(&writer->stacks, place));
        if (!stack_table_has_address(&writer->stacks, place)) {
            FIREFOX_ROW(&table, function_row(writer, code, place, -1), category,
                        place->line ?: FIREFOX_NULL, 0, -1, FIREFOX_NULL);
            continue;
        }
        const struct profile_frame *frame = &writer->profile->frames.items[place->frame];
        FIREFOX_ROW(
            &table, function_row(writer, code, place, map_get(&writer->libraries, frame->binary)),
            category, place->line ?: FIREFOX_NULL, place->inline_depth,
            frame->link_address && frame->link_address <= INT32_MAX ? (int64_t)frame->link_address
                                                                    : -1,
            symbol_row(writer, code, place));
    }
    fputs(",\n\"frameTable\":{", writer->stream);
    firefox_table_finish(&table, writer->stream);
}

static void write_code(struct writer *writer)
{
    static const struct firefox_column functions[] = {
        {"name"},
        {"resource"},
        {"source"},
        {"isJS", .is_flag = true},
        {"relevantForJS", "false"},
        {"lineNumber", "null"},
        {"columnNumber", "null"},
        {0},
    };
    static const struct firefox_column sources[] = {{"filename"}, {"uuid", "null"}, {0}};
    static const struct firefox_column symbols[] = {
        {"libIndex"}, {"address"}, {"name"}, {"functionSize", "null"}, {0}};
    struct code code = {{functions}, {sources}, {symbols}};
    write_frames(writer, &code);
    fputs(",\n\"funcTable\":{", writer->stream);
    firefox_table_finish(&code.functions, writer->stream);
    fputs(",\n\"sources\":{", writer->stream);
    firefox_table_finish(&code.sources, writer->stream);
    fputs(",\n\"nativeSymbols\":{", writer->stream);
    firefox_table_finish(&code.symbols, writer->stream);
    map_deinit(&code.function_rows);
    map_deinit(&code.source_rows);
    map_deinit(&code.symbol_rows);
}

static void write_shared(struct writer *writer)
{
    static const struct firefox_column columns[] = {
        {"lib"}, {"name"}, {"host", "null"}, {"type", "1"} /* a library */, {0}};
    fputs(",\n\"shared\":{", writer->stream);
    struct firefox_table resources = {columns};
    VECTOR_EACH(binary, &writer->profile->binaries) {
        if (binary_source_language(binary))
            continue;
        map_set(&writer->libraries, binary - writer->profile->binaries.items, resources.length);
        FIREFOX_ROW(&resources, resources.length, text_index(writer, text_base_name(binary->path)));
    }
    write_stacks(writer);
    write_code(writer);
    fputs(",\n\"resourceTable\":{", writer->stream);
    firefox_table_finish(&resources, writer->stream);
    json_auto_t *strings = json_array();
    VECTOR_EACH(text, &writer->strings.strings)
        json_push(strings, json_text(*text));
    fputs(",\n\"stringArray\":", writer->stream);
    json_dumpf(strings, writer->stream, JSON_COMPACT);
    fputs("},\n", writer->stream);
}

static void push_libraries(json_t *libraries, const struct profile *profile)
{
    VECTOR_EACH(binary, &profile->binaries) {
        if (binary_source_language(binary))
            continue;
        json_t *library = json_push_object(libraries);
        bool has_id = binary->kind == PROFILE_BINARY_ELF && *binary->build_id;
        json_put(library, "arch", json_text(profile->origin.machine));
        json_put(library, "name", json_text(text_base_name(binary->path)));
        json_put(library, "path", json_text(binary->path));
        json_put(library, "debugName", json_text(text_base_name(binary->path)));
        json_put(library, "debugPath", json_text(binary->path));
        json_put(library, "breakpadId", json_string(""));
        json_put(library, "codeId", has_id ? json_text(binary->build_id) : json_null());
    }
}

static void push_fact(json_t *entries, const char *label, const char *text)
{
    if (*text)
        json_push(entries,
                  json_pack("{ss ss ss}", "label", label, "format", "string", "value", text));
}

static json_t *facts_json(const struct selection *selection)
{
    AUTO(overview_deinit) struct overview overview;
    overview_init(&overview, selection);
    json_t *entries = json_array();
    push_fact(entries, "Recording", overview.recording);
    push_fact(entries, "Trust", overview.wholeness);
    VECTOR_EACH(caveat, &overview.caveats.all)
        push_fact(entries, caveat->is_warning ? "Warning" : "Remark", caveat->text);
    push_fact(entries, "Filters", overview.filtering);
    push_fact(entries, "Frames", overview.folding);
    return json_pack("[{ss so}]", "label", "backstay", "entries", entries);
}

static json_t *milliseconds(uint64_t ns)
{
    return json_real((double)ns / MILLISECOND);
}

static void push_category(json_t *categories, const char *name, const char *color)
{
    json_push(categories,
              json_pack("{ss ss s[s]}", "name", name, "color", color, "subcategories", "Other"));
}

static void put_meta(json_t *meta, const struct writer *writer, const struct selection *selection)
{
    const struct profile_origin *origin = &writer->profile->origin;
    json_put_count(meta, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_put_count(meta, "version", GECKO_VERSION);
    json_put(meta, "product", json_text(origin->command));
    json_put(meta, "importedFrom", json_string("backstay"));
    json_put(meta, "interval", milliseconds(origin->period_ns ?: MILLISECOND));
    json_put(meta, "startTime", milliseconds(origin->start_unix_ns));
    json_put(meta, "profilingStartTime", milliseconds(0));
    json_put(meta, "profilingEndTime", milliseconds(writer->end_ns));
    json_put(meta, "sampleUnits",
             json_pack("{ss ss ss}", "time", "ms", "eventDelay", "ms", "threadCPUDelta", "ns"));
    json_put_count(meta, "processType", 0);
    json_put_count(meta, "stackwalk", 1);
    json_put_array(meta, "markerSchema");
    json_put(meta, "extra", facts_json(selection));
    /* Otherwise it would send the binaries' names to a symbol server. */
    json_put(meta, "symbolicated", json_true());
    json_put(meta, "usesOnlyOneStackType", json_boolean(!folding_applies(writer->profile)));
    json_put(meta, "sourceCodeIsNotOnSearchfox", json_true());
    json_t *categories = json_put_array(meta, "categories");
    for (enum label_kind kind = 0; kind < LABEL_KINDS; kind++)
        push_category(categories, label_kind_name(kind), category_colors[kind]);
    for (enum language each = LANGUAGE_NONE + 1; each < LANGUAGES; each++)
        if (folding_applies(writer->profile))
            push_category(categories, language_names[each].name, language_colors[each]);
}

struct error *export_firefox(FILE *stream, const struct export_source *source)
{
    const struct profile *profile = source->selection->profile;
    struct writer writer = {
        stream, profile, {profile, source->shows_tasks}, .end_ns = profile->totals.duration_ns};
    AUTO(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, source->selection);
    fputs("{\"threads\":[", stream);
    VECTOR_EACH(track, &tracks.all) {
        fputs(track == tracks.all.items ? "\n" : ",\n", stream);
        write_thread(&writer, track, track->metric == source->selection->metric);
    }
    fputc(']', stream);
    write_shared(&writer);
    json_auto_t *rest = json_object();
    push_libraries(json_put_array(rest, "libs"), profile);
    json_t *meta = json_put_object(rest, "meta");
    put_meta(meta, &writer, source->selection);
    if (tracks.all.count)
        json_push(json_put_array(meta, "initialSelectedThreads"), json_integer(tracks.heaviest));
    json_dumpf(rest, stream, JSON_COMPACT | JSON_EMBED);
    fputs("}\n", stream);
    stack_table_deinit(&writer.stacks);
    string_pool_deinit(&writer.strings);
    map_deinit(&writer.indices);
    map_deinit(&writer.libraries);
    return NULL;
}
