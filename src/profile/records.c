#include "profile/records.h"

#include "base/clock.h"
#include "profile/format.h"

enum item_kind {
    METRICS,
    BINARIES,
    SOURCES,
    FRAMES,
    NODES,
    PROCESSES,
    THREADS,
    ENDINGS,
    SAMPLES,
    STRINGS,
    LINES,
    SUCCESSIONS,
    NOTES,
    MERGED,
    CALLS,
    CHANGES,
    USAGE,
    DURATIONS,
};

/* A cost is the bytes that an item takes in the profile and, roughly, in a report or an export. */
static const struct item_limit {
    const char *name;
    uint32_t most, cost;
} item_limits[] = {
    [METRICS] = {"metrics", UINT16_MAX, 1024},
    [BINARIES] = {"binaries", FORMAT_MAX_ITEMS, 512},
    [SOURCES] = {"sources", FORMAT_MAX_ITEMS, 64},
    [FRAMES] = {"frames", FORMAT_MAX_ITEMS, 256},
    [NODES] = {"nodes", FORMAT_MAX_ITEMS, 40},
    [PROCESSES] = {"processes", FORMAT_MAX_ITEMS, 1024},
    [THREADS] = {"threads", FORMAT_MAX_ITEMS, 1024},
    [ENDINGS] = {"endings", UINT16_MAX, 512},
    [SAMPLES] = {"samples", FORMAT_MAX_ITEMS, 80},
    [STRINGS] = {"strings", FORMAT_MAX_ITEMS, 64},
    [LINES] = {"lines", FORMAT_MAX_ITEMS, 64},
    [SUCCESSIONS] = {"successions", FORMAT_MAX_ITEMS, 256},
    [NOTES] = {"notes", FORMAT_MAX_ITEMS, 512},
    [MERGED] = {"texts of merged runs", FORMAT_MAX_ITEMS, 64},
    [CALLS] = {"calls", FORMAT_MAX_ITEMS, 64},
    [CHANGES] = {"changes of levels", FORMAT_MAX_ITEMS, 200},
    [USAGE] = {"sizes of processes", FORMAT_MAX_ITEMS, 80},
    [DURATIONS] = {"durations", FORMAT_MAX_ITEMS, 64},
};

/* A text is copied to be made printable, and again to be quoted. */
enum { TEXT_COPIES = 4, FUNCTION_COST = 512 };

static void refuse(struct record_reader *reader, struct cursor *fields, struct error *cause)
{
    error_free(reader->refusal);
    reader->refusal = cause;
    cursor_fail(fields);
}

static void spend(struct record_reader *reader, struct cursor *fields, uint64_t bytes)
{
    if (!budget_spend(reader->budget, bytes))
        refuse(reader, fields, budget_check(reader->budget));
}

/* Whether the record is sound so far, and there is room for another item after `count`. */
static inline bool admits(struct record_reader *reader, struct cursor *fields, size_t count,
                          enum item_kind kind)
{
    const struct item_limit *limit = &item_limits[kind];
    if (count >= limit->most)
        refuse(reader, fields, error_new("it has more than %u %s", limit->most, limit->name));
    spend(reader, fields, limit->cost);
    return !fields->failed;
}

#define KEEP(reader, fields, vector, item, kind)                                                   \
    do {                                                                                           \
        if (admits(reader, fields, (vector)->count, kind))                                         \
            vector_push(vector, item);                                                             \
    } while (0)

/* The text's number in the profile's pool. */
static uint32_t get_text_number(struct record_reader *reader, struct cursor *fields)
{
    const char *text = cursor_string(fields);
    size_t length = strlen(text);
    if (length > FORMAT_MAX_TEXT_SIZE)
        refuse(reader, fields,
               error_new("it has a text of more than %d bytes", FORMAT_MAX_TEXT_SIZE));
    spend(reader, fields, TEXT_COPIES * length);
    return string_pool_number(&reader->profile->strings, text);
}

static const char *get_text(struct record_reader *reader, struct cursor *fields)
{
    uint32_t number = get_text_number(reader, fields);
    return reader->profile->strings.strings.items[number];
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

/* For a field that the record may end before. */
static uint64_t get_optional(struct cursor *fields)
{
    return cursor_left(fields) ? cursor_uleb(fields) : 0;
}

/* Likewise. A choice that only a newer writer knows is taken for the first. */
static unsigned get_choice(struct cursor *fields, unsigned count)
{
    uint64_t choice = get_optional(fields);
    return choice < count ? choice : 0;
}

static enum metric_unit get_unit(struct cursor *fields)
{
    const char *name = cursor_string(fields);
    enum metric_unit unit = UNIT_KINDS - 1;
    while (unit != UNIT_COUNT && strcmp(metric_unit_names[unit], name) != 0)
        unit--;
    return unit;
}

static void read_origin(struct record_reader *reader, struct cursor *fields)
{
    struct profile_origin *origin = &reader->profile->origin;
    origin->command = get_text(reader, fields);
    origin->machine = get_text(reader, fields);
    origin->sampler = get_text(reader, fields);
    origin->start_unix_ns = cursor_uleb(fields);
    origin->period_ns = cursor_uleb(fields);
    origin->sees_kernel = cursor_uleb(fields);
    reader->is_described = cursor_left(fields);
    origin->has_call_sites = get_optional(fields);
    origin->is_tick_bound = get_optional(fields);
    origin->hides_breaks = get_optional(fields);
    origin->command_is_path = get_optional(fields);
}

static void read_metric(struct record_reader *reader, struct cursor *fields)
{
    struct profile_metric metric = {0};
    metric.name = get_text(reader, fields);
    metric.unit = get_unit(fields);
    metric.heap_interval = below(fields, get_optional(fields), UINT32_MAX);
    metric.method = get_choice(fields, METHOD_KINDS);
    metric.merge = get_choice(fields, MERGE_KINDS);
    metric.times = get_choice(fields, TIMES_KINDS);
    metric.quantity = get_choice(fields, QUANTITY_KINDS);
    metric.counts_work = get_optional(fields);
    metric.skips_user = get_optional(fields);
    metric.skips_kernel = get_optional(fields);
    KEEP(reader, fields, &reader->profile->metrics, metric, METRICS);
}

static void read_binary(struct record_reader *reader, struct cursor *fields)
{
    struct profile_binary binary;
    binary.kind = get_index(fields, PROFILE_BINARY_KINDS);
    binary.path = get_text(reader, fields);
    binary.build_id = get_text(reader, fields);
    binary.modified_unix_ns = get_optional(fields);
    binary.code_digest = get_optional(fields);
    binary.holds_states = get_optional(fields);
    uint64_t language = get_optional(fields);
    binary.language = language < LANGUAGES ? language : LANGUAGE_NONE;
    KEEP(reader, fields, &reader->profile->binaries, binary, BINARIES);
}

static void read_source(struct record_reader *reader, struct cursor *fields)
{
    struct profile_source source;
    source.binary = get_index(fields, reader->profile->binaries.count);
    source.path = get_text(reader, fields);
    source.digest = cursor_uleb(fields);
    KEEP(reader, fields, &reader->profile->sources, source, SOURCES);
}

static void read_frame(struct record_reader *reader, struct cursor *fields)
{
    struct profile_frame frame = {0};
    frame.binary = get_index(fields, reader->profile->binaries.count);
    frame.step = get_index(fields, PROFILE_STEP_KINDS);
    frame.link_address = cursor_uleb(fields);
    KEEP(reader, fields, &reader->profile->frames, frame, FRAMES);
}

static uint32_t get_parent(struct record_reader *reader, struct cursor *fields)
{
    size_t count = reader->profile->nodes.count;
    uint64_t back = get_index(fields, count + 1);
    return back ? count - back : PROFILE_NO_NODE;
}

static void read_nodes(struct record_reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    struct profile_node node = {.parent = get_parent(reader, fields), .site = PROFILE_NO_FRAME};
    while (cursor_left(fields)) {
        reader->last_frame_of_node += cursor_sleb(fields);
        node.frame = below(fields, reader->last_frame_of_node, profile->frames.count);
        KEEP(reader, fields, &profile->nodes, node, NODES);
        node.parent = profile->nodes.count - 1;
    }
}

static void read_process(struct record_reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    uint64_t number = get_index(fields, profile->processes.count + 1);
    struct profile_process process;
    process.pid = cursor_uleb(fields);
    process.parent_pid = cursor_uleb(fields);
    process.name = get_text(reader, fields);
    process.command = get_text(reader, fields);
    process.title = get_text(reader, fields);
    process.cgroup = get_text(reader, fields);
    process.has_start = cursor_uleb(fields);
    process.start_ns = cursor_uleb(fields);
    process.has_end = cursor_uleb(fields);
    process.end_ns = cursor_uleb(fields);
    process.is_cpu_final = cursor_uleb(fields);
    process.cpu_ns = cursor_uleb(fields);
    process.is_peak_final = cursor_uleb(fields);
    process.peak_bytes = cursor_uleb(fields);
    process.exit_status = cursor_sleb(fields);
    process.is_kernel_thread = cursor_uleb(fields);
    if (number == profile->processes.count)
        KEEP(reader, fields, &profile->processes, process, PROCESSES);
    else if (!fields->failed)
        profile->processes.items[number] = process;
}

static void read_thread(struct record_reader *reader, struct cursor *fields)
{
    struct profile_thread thread;
    thread.pid = cursor_uleb(fields);
    thread.tid = cursor_uleb(fields);
    thread.process_name = get_text(reader, fields);
    thread.name = get_text(reader, fields);
    thread.process = below(fields, get_optional(fields), reader->profile->processes.count + 1);
    KEEP(reader, fields, &reader->profile->threads, thread, THREADS);
}

static void read_ending(struct record_reader *reader, struct cursor *fields)
{
    const char *reason = get_text(reader, fields);
    enum ending kind =
        cursor_left(fields) ? ending_from_code(cursor_string(fields)) : ending_from_reason(reason);
    struct profile_ending ending = {kind, reason};
    KEEP(reader, fields, &reader->profile->endings, ending, ENDINGS);
}

static struct profile_sample get_sample(struct record_reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    reader->last_time_us += cursor_sleb(fields);
    struct profile_sample sample = {.time_ns = reader->last_time_us * MICROSECOND};
    sample.node = profile->nodes.count - 1 - get_index(fields, profile->nodes.count);
    sample.thread = get_index(fields, profile->threads.count);
    sample.ending = get_index(fields, profile->endings.count);
    sample.metric = get_index(fields, profile->metrics.count);
    sample.weight = cursor_uleb(fields);
    return sample;
}

static void read_sample(struct record_reader *reader, struct cursor *fields)
{
    struct profile_sample sample = get_sample(reader, fields);
    KEEP(reader, fields, &reader->profile->samples, sample, SAMPLES);
}

/* Its time is a step from the last sample's, which it leaves as it is. */
static void read_change(struct record_reader *reader, struct cursor *fields)
{
    uint64_t last_time_us = reader->last_time_us;
    struct level_change change = {get_sample(reader, fields)};
    reader->last_time_us = last_time_us;
    change.is_fall = cursor_uleb(fields);
    KEEP(reader, fields, &reader->levels.changes, change, CHANGES);
}

static void read_usage(struct record_reader *reader, struct cursor *fields)
{
    struct profile_usage usage = {cursor_uleb(fields) * MICROSECOND};
    usage.thread = get_index(fields, reader->profile->threads.count);
    usage.heap_bytes = cursor_uleb(fields);
    usage.resident_bytes = cursor_uleb(fields);
    KEEP(reader, fields, &reader->profile->usage, usage, USAGE);
}

static void read_string(struct record_reader *reader, struct cursor *fields)
{
    uint32_t number = get_text_number(reader, fields);
    KEEP(reader, fields, &reader->strings, number, STRINGS);
}

uint64_t records_function_cost(const struct profile *profile, const char *name, uint32_t binary)
{
    return FUNCTION_COST +
           TEXT_COPIES * (strlen(name) + strlen(profile->binaries.items[binary].path));
}

static void read_line(struct record_reader *reader, struct cursor *fields, uint32_t frame)
{
    struct profile *profile = reader->profile;
    uint64_t name = get_index(fields, reader->strings.count);
    uint64_t file = get_index(fields, reader->strings.count);
    uint32_t number = cursor_uleb(fields);
    if (!admits(reader, fields, profile->lines.count, LINES))
        return;
    size_t known = profile->functions.count;
    profile_add_pooled_line(profile, frame, reader->strings.items[name],
                            reader->strings.items[file], number);
    if (profile->functions.count == known)
        return;
    const struct profile_function *function = vector_last(&profile->functions);
    spend(reader, fields, records_function_cost(profile, function->name, function->binary));
}

static void read_lines(struct record_reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    reader->last_named_frame += cursor_sleb(fields);
    uint32_t frame = below(fields, reader->last_named_frame, profile->frames.count);
    uint64_t count = cursor_uleb(fields);
    if (!fields->failed && count > FORMAT_MAX_LINES)
        refuse(reader, fields, error_new("a frame has more than %d lines", FORMAT_MAX_LINES));
    if (!fields->failed && profile->frames.items[frame].line_count)
        cursor_fail(fields);
    for (; count && !fields->failed; count--)
        read_line(reader, fields, frame);
    if (!fields->failed && cursor_left(fields))
        profile->frames.items[frame].offset = cursor_uleb(fields);
}

static void read_succession(struct record_reader *reader, struct cursor *fields)
{
    struct succession succession;
    succession.frame = get_index(fields, reader->profile->frames.count);
    succession.time_ns = cursor_uleb(fields);
    succession.successor = get_index(fields, reader->profile->frames.count);
    KEEP(reader, fields, &reader->successions.all, succession, SUCCESSIONS);
}

static void read_note(struct record_reader *reader, struct cursor *fields)
{
    const char *note = get_text(reader, fields);
    KEEP(reader, fields, &reader->profile->notes, note, NOTES);
}

static void read_totals(struct record_reader *reader, struct cursor *fields)
{
    struct profile_totals *totals = &reader->profile->totals;
    totals->duration_ns = cursor_uleb(fields);
    totals->cpu_ns = cursor_uleb(fields);
    totals->kernel_ns = cursor_uleb(fields);
    totals->lost_samples = cursor_uleb(fields);
    totals->lost_notices = cursor_uleb(fields);
    totals->throttles = cursor_uleb(fields);
    totals->holds = cursor_uleb(fields);
    totals->paused_ns = get_optional(fields);
    totals->threads = get_optional(fields);
    totals->unfollowed_ns = get_optional(fields);
    totals->between_ticks_ns = get_optional(fields);
}

static void read_merging(struct record_reader *reader, struct cursor *fields)
{
    uint32_t runs = get_index(fields, FORMAT_MAX_ITEMS);
    uint64_t longest_period_ns = cursor_uleb(fields);
    bool statuses_differ = get_optional(fields);
    if (!fields->failed)
        reader->profile->merging =
            (struct profile_merging){MAX(runs, 1), longest_period_ns, statuses_differ};
}

static void read_merged(struct record_reader *reader, struct cursor *fields)
{
    uint64_t list = cursor_uleb(fields);
    const char *text = get_text(reader, fields);
    if (list < PROFILE_LISTS)
        KEEP(reader, fields, &reader->profile->merged[list], text, MERGED);
}

static void read_counting(struct record_reader *reader, struct cursor *fields)
{
    uint64_t metric = get_index(fields, reader->profile->metrics.count);
    struct profile_counting counting;
    counting.count = cursor_uleb(fields);
    counting.wanted_ns = cursor_uleb(fields);
    counting.counted_ns = cursor_uleb(fields);
    if (!fields->failed)
        reader->profile->metrics.items[metric].counting = counting;
}

static void read_end(struct record_reader *reader, struct cursor *fields)
{
    reader->profile->exit_status = cursor_sleb(fields);
    reader->profile->is_finished = !fields->failed;
}

static void read_tracing(struct record_reader *reader, struct cursor *fields)
{
    struct profile_tracing tracing;
    tracing.hooks = get_text(reader, fields);
    tracing.timing = get_index(fields, PROFILE_TIMING_KINDS);
    tracing.hook_cost_ps = cursor_uleb(fields);
    tracing.unplaced_calls = cursor_uleb(fields);
    tracing.has_timeline = cursor_uleb(fields);
    tracing.dropped_calls = cursor_uleb(fields);
    tracing.slower_than_ns = get_optional(fields);
    if (!fields->failed)
        reader->profile->tracing = tracing;
}

static void read_context(struct record_reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    struct profile_node node;
    node.parent = get_parent(reader, fields);
    node.frame = get_index(fields, profile->frames.count);
    uint64_t site = get_index(fields, profile->frames.count + 1);
    node.site = site ? site - 1 : PROFILE_NO_FRAME;
    KEEP(reader, fields, &profile->nodes, node, NODES);
}

static uint32_t get_counted_node(struct record_reader *reader, struct cursor *fields)
{
    reader->last_counted_node += cursor_sleb(fields);
    return below(fields, reader->last_counted_node, reader->profile->nodes.count);
}

static void read_count(struct record_reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    struct profile_sample sample = {.node = get_counted_node(reader, fields)};
    sample.thread = get_index(fields, profile->threads.count);
    for (; sample.metric < FORMAT_COUNTED_METRICS; sample.metric++) {
        sample.weight = cursor_uleb(fields);
        if (!sample.weight)
            continue;
        below(fields, sample.metric, profile->metrics.count);
        KEEP(reader, fields, &profile->samples, sample, SAMPLES);
    }
}

static void read_own_cost(struct record_reader *reader, struct cursor *fields)
{
    struct profile *profile = reader->profile;
    struct profile_own_cost cost;
    reader->last_costed_frame += cursor_sleb(fields);
    cost.frame = below(fields, reader->last_costed_frame, profile->frames.count);
    uint64_t thread = get_index(fields, profile->threads.count + 1);
    cost.thread = thread ? thread - 1 : PROFILE_ALL_THREADS;
    cost.metric = get_index(fields, profile->metrics.count);
    cost.weight = cursor_uleb(fields);
    KEEP(reader, fields, &profile->own_costs, cost, SAMPLES);
}

static void read_call(struct record_reader *reader, struct cursor *fields)
{
    struct profile_call call = {.node = get_counted_node(reader, fields)};
    call.thread = get_index(fields, reader->profile->threads.count);
    call.start_ns = reader->last_start_ns += cursor_sleb(fields);
    call.duration_ns = cursor_uleb(fields);
    call.end = get_choice(fields, PROFILE_CALL_ENDS);
    call.has_all_callees = get_optional(fields);
    if (reader->parts != PROFILE_WITH_TIMELINE && !reader->profile->tracing.slower_than_ns)
        return;
    call.first_callee = reader->profile->callees.count;
    call.callee_count = below(fields, get_optional(fields), UINT16_MAX);
    for (size_t i = 0; i < call.callee_count && !fields->failed; i++) {
        struct profile_callee callee = {.node = get_index(fields, reader->profile->nodes.count)};
        callee.calls = cursor_uleb(fields);
        callee.duration_ns = cursor_uleb(fields);
        KEEP(reader, fields, &reader->profile->callees, callee, CALLS);
    }
    KEEP(reader, fields, &reader->profile->timeline, call, CALLS);
}

static void read_duration(struct record_reader *reader, struct cursor *fields)
{
    struct profile_duration duration = {.frame = get_index(fields, reader->profile->frames.count)};
    duration.ns = cursor_uleb(fields);
    duration.calls = cursor_uleb(fields);
    duration.unfinished_calls = get_optional(fields);
    KEEP(reader, fields, &reader->profile->durations, duration, DURATIONS);
}

static void (*const record_readers[RECORD_TYPES])(struct record_reader *, struct cursor *) = {
    [RECORD_ORIGIN] = read_origin,     [RECORD_METRIC] = read_metric,
    [RECORD_BINARY] = read_binary,     [RECORD_FRAME] = read_frame,
    [RECORD_NODES] = read_nodes,       [RECORD_PROCESS] = read_process,
    [RECORD_THREAD] = read_thread,     [RECORD_ENDING] = read_ending,
    [RECORD_SAMPLE] = read_sample,     [RECORD_STRING] = read_string,
    [RECORD_LINES] = read_lines,       [RECORD_NOTE] = read_note,
    [RECORD_TOTALS] = read_totals,     [RECORD_END] = read_end,
    [RECORD_TRACING] = read_tracing,   [RECORD_CONTEXT] = read_context,
    [RECORD_COUNT] = read_count,       [RECORD_CALL] = read_call,
    [RECORD_SOURCE] = read_source,     [RECORD_MERGING] = read_merging,
    [RECORD_COUNTING] = read_counting, [RECORD_SUCCESSION] = read_succession,
    [RECORD_MERGED] = read_merged,     [RECORD_CHANGE] = read_change,
    [RECORD_USAGE] = read_usage,       [RECORD_OWN_COST] = read_own_cost,
    [RECORD_DURATION] = read_duration,
};

/* Unknown records, and unknown fields at the end of known ones, are skipped. */
struct error *records_read(struct record_reader *reader, struct cursor *chunk)
{
    while (cursor_left(chunk)) {
        uint64_t type = cursor_uleb(chunk);
        struct cursor fields = cursor_split(chunk, cursor_uleb(chunk));
        if (!fields.failed && type < RECORD_TYPES && record_readers[type])
            record_readers[type](reader, &fields);
        if (fields.failed)
            cursor_fail(chunk);
    }
    struct error *refusal = reader->refusal;
    reader->refusal = NULL;
    return refusal;
}

void record_reader_deinit(struct record_reader *reader)
{
    vector_deinit(&reader->successions.all);
    vector_deinit(&reader->levels.changes);
    vector_deinit(&reader->strings);
}
