/* pprof's format: a gzipped protocol buffer. Messages that follow each other merge into one, so
 * each item is packed at once, as a profile of its own. */
#include "export/formats/pprof.h"

#include <ctype.h>
#include <libdeflate.h>

#include "analysis/bounds.h"
#include "base/text.h"
#include "export/formats/formats.h"
#include "export/formats/stack_table.h"
#include "export/overview.h"
#include "profile/pprof.pb-c.h"

enum { COMPRESSION_LEVEL = 3 };

/* Packs a profile that has only the given fields. */
#define PUT(writer, ...)                                                                           \
    put(writer,                                                                                    \
        &(Pprof__Profile){PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__})

/* A sample type: a metric's weights, or the CPU time for which they stand. */
struct column {
    uint16_t metric;
    uint64_t factor;
};

/* The samples of one thread that have one stack, as a list. */
struct group {
    uint32_t entry;
    uint32_t last_sample;
};

struct writer {
    const struct selection *selection;
    const struct profile *profile;
    struct buffer packed;
    struct string_pool strings;
    struct stack_table stacks;
    struct map function_ids, mapping_ids;
    struct map kept_texts; /* their indices, by address */
    VECTOR(struct column) columns;
    VECTOR(struct group) groups;
    uint32_t *earlier; /* by sample: the one before it in its group, or UINT32_MAX */
};

static void put(struct writer *writer, const Pprof__Profile *part)
{
    pprof__profile__pack(part,
                         buffer_extend(&writer->packed, pprof__profile__get_packed_size(part)));
}

static int64_t text_index(struct writer *writer, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    size_t fresh = writer->strings.strings.count;
    uint32_t number = string_pool_number(&writer->strings, printable);
    if (number == fresh)
        PUT(writer, .n_strings = 1, .strings = &printable);
    return number;
}

/* The same for a text that outlives the writer, and may be long and needed often. */
static int64_t kept_text_index(struct writer *writer, const char *text)
{
    if (map_get(&writer->kept_texts, (uintptr_t)text) == MAP_ABSENT)
        map_set(&writer->kept_texts, (uintptr_t)text, text_index(writer, text));
    return map_get(&writer->kept_texts, (uintptr_t)text);
}

/* Pyroscope refuses a name with `-`, and joins names with `:`. */
static Pprof__Type put_type(struct writer *writer, const char *name, enum metric_unit unit,
                            struct column column)
{
    Pprof__Type type = PPROF__TYPE__INIT, *item = &type;
    AUTO_FREE char *plain = xstrdup(name);
    for (char *at = plain; *at; at++)
        *at = isalnum((uint8_t)*at) ? *at : '_';
    type.name = text_index(writer, plain);
    type.unit = text_index(writer, metric_unit_names[unit]);
    PUT(writer, .n_sample_types = 1, .sample_types = &item);
    vector_push(&writer->columns, column);
    return type;
}

/* How much of a metric lies between two samples, or 0 if that varies or is not known. */
static uint64_t period_of(const struct profile *profile, size_t number)
{
    const struct profile_metric *metric = &profile->metrics.items[number];
    if (metric->method == METHOD_EXACT)
        return 1;
    if (metric->unit == UNIT_BYTES)
        return metric->heap_interval;
    return profile_weight_ns(profile, number);
}

/* As one that was imported from this format has. */
static bool has_metric_cpu(const struct profile *profile)
{
    VECTOR_EACH(metric, &profile->metrics)
        if (strcmp(metric->name, "cpu") == 0)
            return true;
    return false;
}

static void put_types(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    for (size_t i = 0; i < profile->metrics.count; i++) {
        const struct profile_metric *metric = &profile->metrics.items[i];
        uint64_t period_ns = profile_weight_ns(profile, i);
        Pprof__Type type = put_type(writer, metric->name, metric->unit, (struct column){i, 1});
        if (period_ns && has_metric_cpu(profile))
            type = (Pprof__Type){type.base, text_index(writer, "cpu"),
                                 text_index(writer, metric_unit_names[UNIT_NANOSECONDS])};
        else if (period_ns)
            type = put_type(writer, "cpu", UNIT_NANOSECONDS, (struct column){i, period_ns});
        if (i == writer->selection->metric)
            PUT(writer, .default_sample_type = type.name, .period_type = &type,
                .period = period_of(profile, i));
    }
}

static void put_comment(struct writer *writer, const char *text)
{
    int64_t comment = text_index(writer, text);
    if (comment)
        PUT(writer, .n_comments = 1, .comments = &comment);
}

static void put_overview(struct writer *writer)
{
    AUTO(overview_deinit) struct overview overview;
    overview_init(&overview, writer->selection);
    PUT(writer, .start_unix_ns = writer->profile->origin.start_unix_ns,
        .duration_ns = writer->profile->totals.duration_ns);
    put_comment(writer, overview.command);
    put_comment(writer, overview.recording);
    put_comment(writer, overview.wholeness);
    VECTOR_EACH(caveat, &overview.caveats.all)
        put_comment(writer, caveat->text);
    put_comment(writer, overview.filtering);
    put_comment(writer, overview.folding);
}

static void put_sample(struct writer *writer, uint32_t leaf, const struct profile_thread *thread,
                       int64_t *values)
{
    const struct stack_table *stacks = &writer->stacks;
    AUTO_VECTOR(uint64_t) ids = {0};
    vector_reserve(&ids, stacks->entries.items[leaf].depth);
    for (uint32_t at = leaf; at != STACK_NONE; at = stacks->entries.items[at].caller)
        if (stacks->places.items[stacks->entries.items[at].place].inline_depth == 0)
            vector_push(&ids, stacks->entries.items[at].place + 1);

    const struct profile_process *process = profile_process_of(writer->profile, thread);
    const struct {
        const char *key, *text;
        uint32_t number;
    } facts[] = {{"process", thread->process_name},
                 {"cgroup", process ? process->cgroup : ""},
                 {"thread", thread->name},
                 {"pid", "", thread->pid},
                 {"tid", "", thread->tid}};
    Pprof__Label labels[COUNT_OF(facts)], *listed[COUNT_OF(facts)];
    Pprof__Sample sample = PPROF__SAMPLE__INIT, *item = &sample;
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        labels[i] = (Pprof__Label)PPROF__LABEL__INIT;
        labels[i].key = kept_text_index(writer, facts[i].key);
        labels[i].text = kept_text_index(writer, facts[i].text);
        labels[i].number = facts[i].number;
        if (labels[i].text || labels[i].number)
            listed[sample.n_labels++] = &labels[i];
    }
    sample.labels = listed;
    sample.n_location_ids = ids.count;
    sample.location_ids = ids.items;
    sample.n_values = writer->columns.count;
    sample.values = values;
    PUT(writer, .n_samples = 1, .samples = &item);
}

static void group_samples(struct writer *writer)
{
    const struct profile_sample *samples = writer->profile->samples.items;
    AUTO(map_deinit) struct map numbers = {0};
    writer->earlier = xcalloc(writer->profile->samples.count, sizeof *writer->earlier);
    for (uint32_t i = 0; i < writer->profile->samples.count; i++) {
        if (!samples[i].weight)
            continue;
        uint32_t entry = stack_table_add(&writer->stacks, &samples[i]);
        uint32_t number =
            vector_intern(&writer->groups, &numbers, map_pair(entry, samples[i].thread),
                          (struct group){entry, UINT32_MAX});
        writer->earlier[i] = writer->groups.items[number].last_sample;
        writer->groups.items[number].last_sample = i;
    }
}

/* What the stacks take in a reader's memory: the format spells out each of them in full. */
static uint64_t unpacked_size(const struct writer *writer)
{
    uint64_t frames = 0;
    VECTOR_EACH(group, &writer->groups)
        frames += writer->stacks.entries.items[group->entry].depth;
    return frames * sizeof(uint64_t);
}

static void add_weight(const struct writer *writer, const struct profile_sample *sample,
                       int64_t *values)
{
    VECTOR_EACH(column, &writer->columns)
        if (column->metric == sample->metric)
            values[column - writer->columns.items] += (int64_t)(sample->weight * column->factor);
}

static void put_samples(struct writer *writer)
{
    const struct profile_sample *samples = writer->profile->samples.items;
    VECTOR_EACH(group, &writer->groups) {
        AUTO_FREE int64_t *values = xcalloc(writer->columns.count, sizeof *values);
        for (uint32_t i = group->last_sample; i != UINT32_MAX; i = writer->earlier[i])
            add_weight(writer, &samples[i], values);
        put_sample(writer, group->entry,
                   &writer->profile->threads.items[samples[group->last_sample].thread], values);
    }
}

/* Addresses are link-time ones, which is how pprof takes them in a mapping of all memory. It has
 * nothing to add to the names, so it is told not to try. */
static uint64_t mapping_id(struct writer *writer, uint32_t number)
{
    const struct profile_binary *binary = &writer->profile->binaries.items[number];
    Pprof__Mapping mapping = PPROF__MAPPING__INIT, *item = &mapping;
    uint32_t fresh = writer->mapping_ids.count + 1;
    mapping.id = map_intern(&writer->mapping_ids, number, fresh);
    if (mapping.id != fresh)
        return mapping.id;
    mapping.limit = UINT64_MAX;
    mapping.path = text_index(writer, binary->path);
    mapping.build_id =
        text_index(writer, binary->kind == PROFILE_BINARY_KERNEL ? "" : binary->build_id);
    mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlines = true;
    PUT(writer, .n_mappings = 1, .mappings = &item);
    return mapping.id;
}

/* pprof takes the first mapping for the program. That is the one with the most places, if there are
 * several. */
static void put_program(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO_FREE size_t *counts = xcalloc(profile->binaries.count + 1, sizeof *counts);
    VECTOR_EACH(place, &writer->stacks.places)
        if (place->frame != PROFILE_NO_FRAME)
            counts[profile->frames.items[place->frame].binary]++;
    size_t best = profile->binaries.count; /* none, with a count of 0 */
    for (size_t i = 0; i < profile->binaries.count; i++) {
        const struct profile_binary *binary = &profile->binaries.items[i];
        bool is_program = binary->kind == PROFILE_BINARY_ELF && binary->path[0] != '[' &&
                          !strstr(text_base_name(binary->path), ".so");
        best = is_program && counts[i] > counts[best] ? i : best;
    }
    if (counts[best])
        mapping_id(writer, best);
}

/* The system name stays empty. If it equals the name, pprof strips template arguments from both,
 * and so takes several functions for one. It does that with equal names in different files too. */
static Pprof__Line line_of(struct writer *writer, const struct stack_place *place)
{
    Pprof__Function function = PPROF__FUNCTION__INIT, *item = &function;
    uint32_t fresh = writer->function_ids.count + 1;
    function.file = kept_text_index(writer, place->file);
    function.id = map_intern(&writer->function_ids, map_pair(place->label, function.file), fresh);
    if (function.id == fresh) {
        function.name = text_index(writer, stack_table_label(&writer->stacks, place)->title);
        PUT(writer, .n_functions = 1, .functions = &item);
    }
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = function.id;
    line.number = place->line;
    return line;
}

/* A location is a marker, or a frame with all its lines. */
static void put_location(struct writer *writer, const struct stack_place *outermost)
{
    Pprof__Location location = PPROF__LOCATION__INIT, *item = &location;
    location.id = outermost - writer->stacks.places.items + 1;
    location.n_lines = 1;
    if (stack_table_has_address(&writer->stacks, outermost)) {
        const struct profile_frame *frame = &writer->profile->frames.items[outermost->frame];
        location.mapping_id = mapping_id(writer, frame->binary);
        location.address = frame->link_address;
    }
    if (outermost->frame != PROFILE_NO_FRAME)
        location.n_lines = writer->profile->frames.items[outermost->frame].line_count;
    AUTO_FREE Pprof__Line *lines = xcalloc(location.n_lines, sizeof *lines);
    AUTO_FREE Pprof__Line **listed = xcalloc(location.n_lines, sizeof(Pprof__Line *));
    for (size_t i = 0; i < location.n_lines; i++) {
        lines[i] = line_of(writer, &outermost[i]);
        listed[location.n_lines - 1 - i] = &lines[i];
    }
    location.lines = listed;
    PUT(writer, .n_locations = 1, .locations = &item);
}

static void put_profile(struct writer *writer)
{
    text_index(writer, "");
    put_types(writer);
    put_overview(writer);
    put_samples(writer);
    put_program(writer);
    VECTOR_EACH(place, &writer->stacks.places)
        if (place->inline_depth == 0)
            put_location(writer, place);
}

static void writer_deinit(struct writer *writer)
{
    buffer_deinit(&writer->packed);
    string_pool_deinit(&writer->strings);
    stack_table_deinit(&writer->stacks);
    map_deinit(&writer->function_ids);
    map_deinit(&writer->mapping_ids);
    map_deinit(&writer->kept_texts);
    vector_deinit(&writer->columns);
    vector_deinit(&writer->groups);
    free(writer->earlier);
}

struct buffer pprof_pack(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO(writer_deinit) struct writer writer = {selection, profile, .stacks = {profile}};
    group_samples(&writer);
    put_profile(&writer);
    struct buffer packed = writer.packed;
    writer.packed = (struct buffer){0};
    return packed;
}

struct buffer pprof_compress(const struct buffer *packed)
{
    struct libdeflate_compressor *compressor =
        memory_check(libdeflate_alloc_compressor(COMPRESSION_LEVEL));
    size_t room = libdeflate_gzip_compress_bound(compressor, packed->size);
    struct buffer gzipped = {0};
    uint8_t *bytes = buffer_extend(&gzipped, room);
    gzipped.size = libdeflate_gzip_compress(compressor, packed->bytes, packed->size, bytes, room);
    libdeflate_free_compressor(compressor);
    return gzipped;
}

struct error *export_pprof(FILE *stream, const struct export_source *source)
{
    const struct profile *profile = source->selection->profile;
    AUTO(writer_deinit)
    struct writer writer = {source->selection, profile, .stacks = {profile, source->shows_tasks}};
    group_samples(&writer);
    TRY(bounds_check_output(profile, unpacked_size(&writer),
                            BOUNDS_REMEDY_FILTER ", or the format html"));
    put_profile(&writer);
    AUTO(buffer_deinit) struct buffer gzipped = pprof_compress(&writer.packed);
    fwrite(gzipped.bytes, 1, gzipped.size, stream);
    return NULL;
}
