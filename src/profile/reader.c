/* Reads the file that writer.c writes. Every index is checked here, so that nothing later has to.
 */
#include <zstd.h>
#include <zstd_errors.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "profile/format.h"
#include "profile/successions.h"

struct reader {
    struct profile *profile;
    enum profile_parts parts;
    VECTOR(const char *) strings; /* by their numbers in the file */
    struct successions successions;
    uint64_t last_named_frame, last_frame_of_node, last_counted_node, last_time_us, last_start_ns;
};

static const char *get_text(struct reader *reader, struct cursor *fields)
{
    return string_pool_keep(&reader->profile->strings, cursor_string(fields));
}

static uint64_t below(struct cursor *fields, uint64_t value, uint64_t limit)
{
    if (value >= limit)
        cursor_fail(fields);
    return value;
}

static uint64_t get_index(struct cursor *fields, uint64_t count)
{
    return below(fields, cursor_uleb(fields), count);
}

/* Keeps the item only if its record was sound. */
#define KEEP(fields, vector, item)                                                                 \
    do {                                                                                           \
        below(fields, (vector)->count, FORMAT_MAX_ITEMS);                                          \
        if (!(fields)->failed)                                                                     \
            vector_push(vector, item);                                                             \
    } while (0)

static void read_origin(struct reader *reader, struct cursor *fields)
{
    struct profile_origin *origin = &reader->profile->origin;
    origin->command = get_text(reader, fields);
    origin->machine = get_text(reader, fields);
    origin->sampler = get_text(reader, fields);
    origin->start_unix_ns = cursor_uleb(fields);
    origin->period_ns = cursor_uleb(fields);
    origin->sees_kernel = cursor_uleb(fields);
}

static void read_metric(struct reader *reader, struct cursor *fields)
{
    struct profile_metric metric = {0};
    metric.name = get_text(reader, fields);
    metric.unit = get_text(reader, fields);
    metric.heap_interval = cursor_left(fields) ? get_index(fields, UINT32_MAX) : 0;
    below(fields, reader->profile->metrics.count, UINT16_MAX);
    KEEP(fields, &reader->profile->metrics, metric);
}

static void read_binary(struct reader *reader, struct cursor *fields)
{
    struct profile_binary binary;
    binary.kind = get_index(fields, PROFILE_BINARY_KINDS);
    binary.path = get_text(reader, fields);
    binary.build_id = get_text(reader, fields);
    binary.modified_unix_ns = cursor_left(fields) ? cursor_uleb(fields) : 0;
    binary.code_digest = cursor_left(fields) ? cursor_uleb(fields) : 0;
    KEEP(fields, &reader->profile->binaries, binary);
}

static void read_source(struct reader *reader, struct cursor *fields)
{
    struct profile_source source;
    source.binary = get_index(fields, reader->profile->binaries.count);
    source.path = get_text(reader, fields);
    source.digest = cursor_uleb(fields);
    KEEP(fields, &reader->profile->sources, source);
}

static void read_frame(struct reader *reader, struct cursor *fields)
{
    struct profile_frame frame = {0};
    frame.binary = get_index(fields, reader->profile->binaries.count);
    frame.step = get_index(fields, PROFILE_STEP_KINDS);
    frame.link_address = cursor_uleb(fields);
    KEEP(fields, &reader->profile->frames, frame);
}

static uint32_t get_parent(struct reader *reader, struct cursor *fields)
{
    size_t count = reader->profile->nodes.count;
    uint64_t back = get_index(fields, count + 1);
    return back ? count - back : PROFILE_NO_NODE;
}

static void read_nodes(struct reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    struct profile_node node = {.parent = get_parent(reader, fields), .site = PROFILE_NO_FRAME};
    while (cursor_left(fields)) {
        reader->last_frame_of_node += cursor_sleb(fields);
        node.frame = below(fields, reader->last_frame_of_node, profile->frames.count);
        KEEP(fields, &profile->nodes, node);
        node.parent = profile->nodes.count - 1;
    }
}

static void read_thread(struct reader *reader, struct cursor *fields)
{
    struct profile_thread thread;
    thread.pid = cursor_uleb(fields);
    thread.tid = cursor_uleb(fields);
    thread.process_name = get_text(reader, fields);
    thread.name = get_text(reader, fields);
    KEEP(fields, &reader->profile->threads, thread);
}

static void read_ending(struct reader *reader, struct cursor *fields)
{
    const char *reason = get_text(reader, fields);
    below(fields, reader->profile->endings.count, UINT16_MAX);
    KEEP(fields, &reader->profile->endings, reason);
}

static void read_sample(struct reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    reader->last_time_us += cursor_sleb(fields);
    struct profile_sample sample = {.time_ns = reader->last_time_us * MICROSECOND};
    sample.node = profile->nodes.count - 1 - get_index(fields, profile->nodes.count);
    sample.thread = get_index(fields, profile->threads.count);
    sample.ending = get_index(fields, profile->endings.count);
    sample.metric = get_index(fields, profile->metrics.count);
    sample.weight = cursor_uleb(fields);
    KEEP(fields, &profile->samples, sample);
}

static void read_string(struct reader *reader, struct cursor *fields)
{
    const char *text = get_text(reader, fields);
    KEEP(fields, &reader->strings, text);
}

static void read_lines(struct reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    reader->last_named_frame += cursor_sleb(fields);
    uint32_t frame = below(fields, reader->last_named_frame, profile->frames.count);
    uint64_t count = get_index(fields, FORMAT_MAX_LINES + 1);
    below(fields, profile->lines.count, FORMAT_MAX_ITEMS);
    if (!fields->failed && profile->frames.items[frame].line_count)
        cursor_fail(fields);
    while (count-- && !fields->failed) {
        uint64_t function = get_index(fields, reader->strings.count);
        uint64_t file = get_index(fields, reader->strings.count);
        uint32_t number = cursor_uleb(fields);
        if (!fields->failed)
            profile_add_line(profile, frame, reader->strings.items[function],
                             reader->strings.items[file], number);
    }
    if (!fields->failed && cursor_left(fields))
        profile->frames.items[frame].offset = cursor_uleb(fields);
}

static void read_succession(struct reader *reader, struct cursor *fields)
{
    struct succession succession;
    succession.frame = get_index(fields, reader->profile->frames.count);
    succession.time_ns = cursor_uleb(fields);
    succession.successor = get_index(fields, reader->profile->frames.count);
    KEEP(fields, &reader->successions.all, succession);
}

static void read_note(struct reader *reader, struct cursor *fields)
{
    const char *note = get_text(reader, fields);
    KEEP(fields, &reader->profile->notes, note);
}

static void read_totals(struct reader *reader, struct cursor *fields)
{
    struct profile_totals *totals = &reader->profile->totals;
    totals->duration_ns = cursor_uleb(fields);
    totals->cpu_ns = cursor_uleb(fields);
    totals->kernel_ns = cursor_uleb(fields);
    totals->lost_samples = cursor_uleb(fields);
    totals->lost_notices = cursor_uleb(fields);
    totals->throttles = cursor_uleb(fields);
    totals->stops = cursor_uleb(fields);
    totals->paused_ns = cursor_left(fields) ? cursor_uleb(fields) : 0;
}

static void read_merging(struct reader *reader, struct cursor *fields)
{
    uint64_t runs = get_index(fields, FORMAT_MAX_ITEMS);
    reader->profile->merging =
        (struct profile_merging){MAX((uint32_t)runs, 1), cursor_uleb(fields)};
}

static void read_counting(struct reader *reader, struct cursor *fields)
{
    uint64_t metric = get_index(fields, reader->profile->metrics.count);
    struct profile_counting counting;
    counting.count = cursor_uleb(fields);
    counting.wanted_ns = cursor_uleb(fields);
    counting.counted_ns = cursor_uleb(fields);
    if (!fields->failed)
        reader->profile->metrics.items[metric].counting = counting;
}

static void read_end(struct reader *reader, struct cursor *fields)
{
    reader->profile->exit_status = cursor_sleb(fields);
    reader->profile->is_finished = !fields->failed;
}

static void read_tracing(struct reader *reader, struct cursor *fields)
{
    struct profile_tracing tracing;
    tracing.hooks = get_text(reader, fields);
    tracing.timing = get_index(fields, PROFILE_TIMING_KINDS);
    tracing.hook_cost_ps = cursor_uleb(fields);
    tracing.unplaced_calls = cursor_uleb(fields);
    tracing.has_timeline = cursor_uleb(fields);
    tracing.dropped_calls = cursor_uleb(fields);
    if (fields->failed)
        return;
    reader->profile->tracing = tracing;
    reader->profile->is_traced = true;
}

static void read_context(struct reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    struct profile_node node;
    node.parent = get_parent(reader, fields);
    node.frame = get_index(fields, profile->frames.count);
    uint64_t site = get_index(fields, profile->frames.count + 1);
    node.site = site ? site - 1 : PROFILE_NO_FRAME;
    KEEP(fields, &profile->nodes, node);
}

static uint32_t get_counted_node(struct reader *reader, struct cursor *fields)
{
    reader->last_counted_node += cursor_sleb(fields);
    return below(fields, reader->last_counted_node, reader->profile->nodes.count);
}

static void read_count(struct reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    struct profile_sample sample = {.node = get_counted_node(reader, fields)};
    sample.thread = get_index(fields, profile->threads.count);
    for (; sample.metric <= PROFILE_METRIC_TIME; sample.metric++) {
        sample.weight = cursor_uleb(fields);
        if (!sample.weight)
            continue;
        below(fields, sample.metric, profile->metrics.count);
        KEEP(fields, &profile->samples, sample);
    }
}

static void read_call(struct reader *reader, struct cursor *fields)
{
    struct profile_call call = {.node = get_counted_node(reader, fields)};
    call.thread = get_index(fields, reader->profile->threads.count);
    call.start_ns = reader->last_start_ns += cursor_sleb(fields);
    call.duration_ns = cursor_uleb(fields);
    if (reader->parts == PROFILE_WITH_TIMELINE)
        KEEP(fields, &reader->profile->timeline, call);
}

static void (*const record_readers[RECORD_TYPES])(struct reader *, struct cursor *) = {
    [RECORD_ORIGIN] = read_origin,
    [RECORD_METRIC] = read_metric,
    [RECORD_BINARY] = read_binary,
    [RECORD_FRAME] = read_frame,
    [RECORD_NODES] = read_nodes,
    [RECORD_THREAD] = read_thread,
    [RECORD_ENDING] = read_ending,
    [RECORD_SAMPLE] = read_sample,
    [RECORD_STRING] = read_string,
    [RECORD_LINES] = read_lines,
    [RECORD_NOTE] = read_note,
    [RECORD_TOTALS] = read_totals,
    [RECORD_END] = read_end,
    [RECORD_TRACING] = read_tracing,
    [RECORD_CONTEXT] = read_context,
    [RECORD_COUNT] = read_count,
    [RECORD_CALL] = read_call,
    [RECORD_SOURCE] = read_source,
    [RECORD_MERGING] = read_merging,
    [RECORD_COUNTING] = read_counting,
    [RECORD_SUCCESSION] = read_succession,
};

/* Unknown records, and unknown fields at the end of known ones, are skipped. */
static bool read_records(struct reader *reader, struct cursor chunk)
{
    while (cursor_left(&chunk)) {
        uint64_t type = cursor_uleb(&chunk);
        struct cursor fields = cursor_split(&chunk, cursor_uleb(&chunk));
        if (!fields.failed && type < RECORD_TYPES && record_readers[type])
            record_readers[type](reader, &fields);
        if (fields.failed)
            return false;
    }
    return true;
}

/* Returns what is wrong with the next chunk, or NULL. `plain` has room for the largest. */
static const char *read_chunk(struct reader *reader, struct cursor *file, void *plain)
{
    size_t packed_size = ZSTD_findFrameCompressedSize(file->at, cursor_left(file));
    if (ZSTD_isError(packed_size))
        return ZSTD_getErrorCode(packed_size) == ZSTD_error_srcSize_wrong ? "is cut short"
                                                                          : "is corrupt";
    size_t size =
        ZSTD_decompress(plain, FORMAT_MAX_CHUNK_SIZE, cursor_take(file, packed_size), packed_size);
    if (ZSTD_isError(size))
        return ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall ? "is larger than 4 MiB"
                                                                      : "is corrupt";
    return read_records(reader, cursor_over(plain, size, false)) ? NULL : "has an invalid record";
}

static void read_chunks(struct profile *profile, const struct buffer *contents, size_t offset,
                        enum profile_parts parts)
{
    struct reader reader = {profile, parts};
    struct cursor file = cursor_over(contents->bytes + offset, contents->size - offset, false);
    AUTO_FREE void *plain = xmalloc(FORMAT_MAX_CHUNK_SIZE);
    while (cursor_left(&file) && !*profile->damage) {
        offset = file.at - contents->bytes;
        const char *fault = read_chunk(&reader, &file, plain);
        if (fault) {
            AUTO_FREE char *damage = xformat("the chunk at byte %zu %s", offset, fault);
            profile->damage = string_pool_keep(&profile->strings, damage);
        }
    }
    if (!successions_apply(&reader.successions, profile))
        profile->damage = "its generated code changes too often to be told apart";
    vector_deinit(&reader.successions.all);
    vector_deinit(&reader.strings);
}

static uint64_t scaled(uint64_t count, const struct profile_metric *metric)
{
    const struct profile_counting *counting = &metric->counting;
    if (!profile_metric_is_multiplexed(metric) || !counting->counted_ns)
        return count;
    unsigned __int128 product = (unsigned __int128)count * counting->wanted_ns;
    return MIN((product + counting->counted_ns / 2) / counting->counted_ns, UINT64_MAX);
}

/* How much of the time a counter had is known only after its samples are written. */
static void scale_metrics(struct profile *profile)
{
    VECTOR_EACH(sample, &profile->samples)
        sample->weight = scaled(sample->weight, &profile->metrics.items[sample->metric]);
    VECTOR_EACH(metric, &profile->metrics)
        metric->counting.count = scaled(metric->counting.count, metric);
}

/* Appends up to `size` bytes; returns whether there may be more. */
static bool read_more(FILE *file, struct buffer *contents, size_t size)
{
    size_t missing = size - fread(buffer_extend(contents, size), 1, size, file);
    contents->size -= missing;
    return !missing;
}

static struct error *check_header(const struct buffer *contents)
{
    struct cursor header = cursor_over(contents->bytes, contents->size, false);
    if (!contents->size)
        return error_new("the file is empty");
    if (memcmp(header.at, FORMAT_MAGIC, MIN(contents->size, FORMAT_MAGIC_SIZE)) != 0)
        return error_new(
            "not a backstay profile; for a perf.data or folded stacks, use 'backstay import'");
    cursor_take(&header, FORMAT_MAGIC_SIZE);
    uint32_t version = cursor_u32(&header);
    if (header.failed)
        return error_new("the file is truncated in its header");
    if (version > FORMAT_VERSION)
        return error_new("its format is version %u, and this backstay reads up to version %d; "
                         "use a newer backstay",
                         version, FORMAT_VERSION);
    return NULL;
}

struct error *profile_read(struct profile *profile, const char *path, enum profile_parts parts)
{
    enum { HEADER_SIZE = FORMAT_MAGIC_SIZE + sizeof(uint32_t), READ_SIZE = 1 << 20 };
    profile_init(profile);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    AUTO(buffer_deinit) struct buffer contents = {0};
    if (!file || (!read_more(file, &contents, HEADER_SIZE) && ferror(file)))
        return error_from_errno("cannot read %s", path);
    TRY(error_wrap(check_header(&contents), "cannot read %s", path));
    while (read_more(file, &contents, READ_SIZE))
        continue;
    if (ferror(file))
        return error_from_errno("cannot read %s", path);
    read_chunks(profile, &contents, HEADER_SIZE, parts);
    scale_metrics(profile);
    if (!profile->metrics.count)
        return error_new("cannot read %s: %s", path,
                         *profile->damage ? profile->damage : "it is truncated after its header");
    return NULL;
}
