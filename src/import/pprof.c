/* pprof's format: samples that each have a stack, labels, and a value for every sample type. */
#include <ctype.h>

#include "base/text.h"
#include "import/pprof_fields.h"
#include "import/pprof_tables.h"
#include "import/units.h"
#include "profile/pprof.pb-c.h"

enum { LARGEST_FILE = 1 << 30, BLOCK_SIZE = 256 << 10 };
enum { LARGEST_TYPE = 32 }; /* of the field, which has a few numbers */

struct reader {
    struct transcript transcript;
    struct pprof_tables tables;
    struct buffer file;
    VECTOR(struct import_unit) units; /* by sample type, as the metrics are */
    size_t samples, cpu;              /* the types of a CPU profile, or SIZE_MAX */
};

static void reader_deinit(struct reader *reader)
{
    vector_deinit(&reader->units);
    buffer_deinit(&reader->file);
    pprof_tables_deinit(&reader->tables);
    transcript_deinit(&reader->transcript);
}

/* The format has no magic. */
bool import_is_pprof(struct cursor start)
{
    bool is_text = true;
    for (const uint8_t *at = start.at; at < start.end; at++)
        is_text &= *at >= ' ' || isspace(*at);
    size_t count = 0;
    for (; cursor_left(&start) > 1; count++) {
        struct pprof_field field;
        if (!pprof_field_read(&start, &field) || field.number > PPROF_LAST_FIELD ||
            (field.is_scalar && field.number <= PPROF_STRING) ||
            (field.number == PPROF_SAMPLE_TYPE && cursor_left(&field.body) > LARGEST_TYPE))
            return false;
    }
    return !is_text && count > 1;
}

static struct error *read_file(struct import *import, struct buffer *file)
{
    for (;;) {
        struct cursor block;
        TRY(input_file_peek(&import->input, BLOCK_SIZE, &block));
        size_t size = cursor_left(&block);
        if (!size)
            return NULL;
        if (file->size + size > LARGEST_FILE)
            return error_new("it is larger than %d MiB", LARGEST_FILE >> 20);
        budget_spend(&import->budget, size);
        TRY(budget_check(&import->budget));
        buffer_bytes(file, block.at, size);
        TRY(input_file_skip(&import->input, size));
    }
}

/* Any other type is taken for a sum, since the file does not say how many samples are behind it. */
static void find_cpu_types(struct reader *reader)
{
    struct pprof_tables *tables = &reader->tables;
    reader->samples = reader->cpu = SIZE_MAX;
    VECTOR_EACH(type, &tables->types) {
        const char *name = pprof_tables_string(tables, type->name);
        struct import_unit unit = import_unit_named(pprof_tables_string(tables, type->unit));
        vector_push(&reader->units, unit);
        if (strcmp(name, metric_samples.name) == 0 && unit.unit == UNIT_COUNT)
            reader->samples = MIN(reader->samples, reader->units.count - 1);
        if (strcmp(name, "cpu") == 0 && unit.unit == UNIT_NANOSECONDS)
            reader->cpu = MIN(reader->cpu, reader->units.count - 1);
    }
    struct import_unit unit =
        import_unit_named(pprof_tables_string(tables, tables->period_type.unit));
    if (strcmp(pprof_tables_string(tables, tables->period_type.name), "cpu") == 0 &&
        unit.unit == UNIT_NANOSECONDS && tables->period > 0)
        reader->transcript.origin.period_ns = import_unit_convert(unit, tables->period);
}

static void add_metrics(struct reader *reader)
{
    struct pprof_tables *tables = &reader->tables;
    struct weights *weights = &reader->transcript.weights;
    find_cpu_types(reader);
    weights->preferred = tables->types.count - 1; /* as in pprof */
    for (size_t i = 0; i < tables->types.count; i++) {
        const char *name = pprof_tables_string(tables, tables->types.items[i].name);
        struct profile_metric metric = {*name ? name : "value", reader->units.items[i].unit,
                                        METHOD_SUMMED};
        metric = i == reader->samples ? metric_samples : metric;
        metric.times = TIMES_NONE;
        weights_add_metric(weights, metric);
        if (tables->default_type &&
            !strcmp(name, pprof_tables_string(tables, tables->default_type)))
            weights->preferred = i;
    }
}

/* Other labels are the program's own, and a profile has no place for them. */
static uint32_t thread_of(struct reader *reader, const Pprof__Sample *sample)
{
    struct profile_thread thread = {.process_name = "", .name = ""};
    for (size_t i = 0; i < sample->n_labels; i++) {
        const char *key = pprof_tables_string(&reader->tables, sample->labels[i]->key);
        const char *text = pprof_tables_string(&reader->tables, sample->labels[i]->text);
        if (!strcmp(key, "pid"))
            thread.pid = sample->labels[i]->number ?: strtol(text, NULL, 10);
        else if (!strcmp(key, "tid") || !strcmp(key, "thread id") || !strcmp(key, "thread_id"))
            thread.tid = sample->labels[i]->number ?: strtol(text, NULL, 10);
        else if (!strcmp(key, "process") || !strcmp(key, "comm"))
            thread.process_name = text;
        else if (!strcmp(key, "thread") || !strcmp(key, "thread name") ||
                 !strcmp(key, "thread_name"))
            thread.name = text;
    }
    return transcript_thread(&reader->transcript, thread);
}

static struct error *read_stack(struct reader *reader, const Pprof__Sample *packed,
                                struct profile_sample *sample)
{
    struct transcript *transcript = &reader->transcript;
    if (packed->n_location_ids > TRANSCRIPT_DEEPEST_STACK)
        return error_new("the stack has more than %d frames", TRANSCRIPT_DEEPEST_STACK);
    for (size_t i = packed->n_location_ids; i--;) {
        struct pprof_place place = {0};
        TRY(pprof_tables_place(&reader->tables, packed->location_ids[i], &place));
        if (place.ending)
            sample->ending = place.ending;
        else
            sample->node = transcript_node(transcript, sample->node, place.frame);
    }
    if (sample->node == PROFILE_NO_NODE) {
        sample->node = transcript_empty_stack(transcript);
        sample->ending = sample->ending ?: transcript_ending(transcript, "no frames");
    }
    return NULL;
}

static void free_sample(Pprof__Sample **sample)
{
    if (*sample)
        pprof__sample__free_unpacked(*sample, NULL);
}

static struct error *read_sample(struct reader *reader, struct cursor bytes)
{
    struct weights *weights = &reader->transcript.weights;
    AUTO(free_sample)
    Pprof__Sample *packed = pprof__sample__unpack(NULL, cursor_left(&bytes), bytes.at);
    if (!packed)
        return error_new("it is corrupt");
    if (packed->n_values != reader->units.count)
        return error_new("it has %zu value%s for %zu sample type%s", packed->n_values,
                         plural(packed->n_values), reader->units.count,
                         plural(reader->units.count));
    struct profile_sample sample = {.node = PROFILE_NO_NODE, .thread = thread_of(reader, packed)};
    TRY(read_stack(reader, packed, &sample));
    for (; sample.metric < packed->n_values; sample.metric++) {
        int64_t value = packed->values[sample.metric];
        weights->metrics.items[sample.metric].is_left_out |= value < 0;
        sample.weight = import_unit_convert(reader->units.items[sample.metric], MAX(value, 0));
        TRY(weights_add(weights, sample));
    }
    return transcript_check(&reader->transcript);
}

static struct error *read_samples(struct reader *reader, struct cursor file)
{
    struct pprof_field field;
    for (size_t number = 1; cursor_left(&file) && pprof_field_read(&file, &field);)
        if (field.number == PPROF_SAMPLE)
            TRY(error_wrap(read_sample(reader, field.body), "sample %zu", number++));
    return reader->tables.lacks_a_string ? error_new("it refers to a string that it does not have")
                                         : NULL;
}

/* If each sample stands for one period, a CPU profile is shown as a recording of ours is. */
static void settle_cpu(struct reader *reader)
{
    struct transcript *transcript = &reader->transcript;
    struct weighed_metric *metrics = transcript->weights.metrics.items;
    uint64_t *period_ns = &transcript->origin.period_ns;
    if (reader->samples == SIZE_MAX) {
        *period_ns = 0;
        return;
    }
    uint64_t count = transcript->import->result->samples = metrics[reader->samples].total, cpu_ns;
    if (__builtin_mul_overflow(count, *period_ns, &cpu_ns) || cpu_ns > INT64_MAX ||
        (reader->cpu != SIZE_MAX && metrics[reader->cpu].total != cpu_ns))
        *period_ns = 0;
    if (!*period_ns || reader->cpu == SIZE_MAX)
        return;
    transcript->totals.cpu_ns = cpu_ns;
    metrics[reader->cpu].metric.method = METHOD_SAMPLED;
    if (transcript->weights.preferred == reader->cpu)
        transcript->weights.preferred = reader->samples;
}

struct error *import_pprof(struct import *import)
{
    AUTO(reader_deinit) struct reader reader = {.tables = {&reader.transcript}};
    struct transcript *transcript = &reader.transcript;
    transcript_init(transcript, import, "pprof");
    TRY(read_file(import, &reader.file));
    struct cursor file = cursor_over(reader.file.bytes, reader.file.size, false);
    TRY(pprof_tables_read(&reader.tables, file));
    add_metrics(&reader);
    TRY(read_samples(&reader, file));
    settle_cpu(&reader);
    transcript->origin.start_unix_ns = MAX(reader.tables.start_unix_ns, 0);
    transcript->totals.duration_ns = MAX(reader.tables.duration_ns, 0);
    if (reader.tables.nameless_count)
        transcript_warn(transcript,
                        "addresses without a name: %zu; 'pprof -proto PROGRAM FILE' can add theirs",
                        reader.tables.nameless_count);
    return transcript_write(transcript);
}
