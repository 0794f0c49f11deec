/* The Trace Event format, for Perfetto and chrome://tracing: a trace's calls, or the spans of time
 * for which a frame stayed in a thread's samples. */
#include <inttypes.h>

#include "analysis/bounds.h"
#include "analysis/tree/top_down.h"
#include "base/clock.h"
#include "base/text.h"
#include "export/formats/formats.h"
#include "export/formats/tracks.h"
#include "export/json.h"
#include "export/report/call_times.h"

/* Perfetto drops a span that lies deeper in its track. So deeper ones go on further tracks, as if
 * of threads with IDs above any that Linux gives. */
enum { TRACK_DEPTH = 512, FIRST_FURTHER_TID = 1 << 30 };

struct further_track {
    uint32_t thread, level;
};

/* There can be many millions of events, so only their strings go through Jansson, once each. */
struct writer {
    FILE *stream;
    const struct profile *profile;
    const char *separator;
    struct labels labels;
    char **members;   /* by label: its name and category */
    bool *has_events; /* by thread */
    VECTOR(struct further_track) further;
    struct map tasks, further_numbers; /* by process and thread IDs; by that task and level */
    /* The events are gone through twice: first only to add up their size. */
    bool is_measuring;
    uint64_t size;
};

static char *quoted(const char *text)
{
    json_auto_t *string = json_text(text);
    return memory_check(json_dumps(string, JSON_ENCODE_ANY));
}

static const char *category_of(const struct label *label)
{
    if (label->language)
        return language_names[label->language].name;
    return label_is_function(label) ? text_base_name(label->binary) : label_kind_name(label->kind);
}

/* No label may be added afterwards. */
static void quote_labels(struct writer *writer)
{
    writer->members = xcalloc(writer->labels.all.count, sizeof *writer->members);
    VECTOR_EACH(label, &writer->labels.all) {
        AUTO_FREE char *name = quoted(label->title);
        AUTO_FREE char *category = quoted(category_of(label));
        writer->members[label - writer->labels.all.items] =
            xformat(",\"name\":%s,\"cat\":%s", name, category);
    }
}

/* The track for a span that has `depth` others around it. */
static uint32_t tid_at(struct writer *writer, uint32_t thread, uint32_t depth)
{
    const struct profile_thread *named = &writer->profile->threads.items[thread];
    uint32_t level = depth / TRACK_DEPTH;
    if (!level)
        return named->tid;
    uint32_t task = map_intern(&writer->tasks, map_pair(named->pid, named->tid), thread);
    return FIRST_FURTHER_TID + vector_intern(&writer->further, &writer->further_numbers,
                                             map_pair(task, level),
                                             (struct further_track){thread, level});
}

static void start_event(struct writer *writer, char phase, uint32_t thread, uint32_t depth)
{
    const struct profile_thread *task = &writer->profile->threads.items[thread];
    fprintf(writer->stream, "%s{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32,
            writer->separator, phase, task->pid, tid_at(writer, thread, depth));
    writer->separator = ",\n";
    writer->has_events[thread] = true;
}

static void write_time(const struct writer *writer, const char *key, uint64_t ns)
{
    fprintf(writer->stream, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / MICROSECOND,
            ns % MICROSECOND);
}

static void end_event(struct writer *writer, uint32_t label)
{
    fputs(writer->members[label], writer->stream);
    fputc('}', writer->stream);
}

static bool only_measure(struct writer *writer, uint32_t label)
{
    enum { EVENT_SIZE = 64 };
    const struct label *named = &writer->labels.all.items[label];
    if (writer->is_measuring)
        writer->size += EVENT_SIZE + (named->language ? label_size(named) : named->name_size);
    return writer->is_measuring;
}

/* Ends the first pass. */
static struct error *start_writing(struct writer *writer)
{
    TRY(bounds_check_output(writer->profile, writer->size,
                            BOUNDS_REMEDY_FILTER ", or the format firefox"));
    writer->is_measuring = false;
    quote_labels(writer);
    fputs("{\"traceEvents\":[", writer->stream);
    return NULL;
}

static uint32_t called_function(const struct profile *profile, const struct profile_call *call)
{
    uint32_t line = profile_node_frame(profile, call->node)->first_line;
    return profile->lines.items[line].function;
}

/* A span that is drawn longer than its call says how long that really was. */
static void write_arguments(struct writer *writer, const struct profile_call *call, bool is_longer)
{
    json_auto_t *arguments = json_object();
    if (is_longer)
        json_put_count(arguments, "duration_ns", call->duration_ns);
    if (call->end || call->callee_count)
        call_times_put_details(arguments, &writer->labels, writer->profile, call);
    fputs(",\"args\":", writer->stream);
    json_dumpf(arguments, writer->stream, JSON_COMPACT);
}

static void write_call(struct writer *writer, const struct profile_call *call, uint64_t end_ns,
                       uint32_t depth, uint32_t label)
{
    if (writer->is_measuring)
        writer->size += call_times_details_size(&writer->labels, writer->profile, call);
    if (only_measure(writer, label))
        return;
    start_event(writer, 'X', call->thread, depth);
    write_time(writer, "ts", call->start_ns);
    write_time(writer, "dur", end_ns - call->start_ns);
    bool is_longer = end_ns - call->start_ns != call->duration_ns;
    if (is_longer || call->end || call->callee_count)
        write_arguments(writer, call, is_longer);
    end_event(writer, label);
}

static void write_tracks(struct writer *writer, const struct tracks *tracks, const uint32_t *labels)
{
    VECTOR_EACH(track, &tracks->all) {
        AUTO_FREE uint64_t *ends_ns = track_nested_ends(track);
        AUTO_VECTOR(uint64_t) open_ends_ns = {0};
        for (size_t i = 0; i < track->calls.count; i++) {
            const struct profile_call *call = track->calls.items[i];
            while (open_ends_ns.count && *vector_last(&open_ends_ns) <= call->start_ns)
                open_ends_ns.count--;
            write_call(writer, call, ends_ns[i], open_ends_ns.count,
                       labels[called_function(writer->profile, call)]);
            vector_push(&open_ends_ns, ends_ns[i]);
        }
    }
}

static struct error *write_calls(struct writer *writer, const struct selection *selection)
{
    const struct profile *profile = writer->profile;
    AUTO_FREE uint32_t *labels = xcalloc(profile->functions.count, sizeof *labels);
    for (uint32_t function = 0; function < profile->functions.count; function++)
        labels[function] = labels_add_function(&writer->labels, profile, function);
    AUTO(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, selection);
    write_tracks(writer, &tracks, labels);
    TRY(start_writing(writer));
    write_tracks(writer, &tracks, labels);
    return NULL;
}

/* What a thread was doing from some time on. */
struct moment {
    uint64_t task; /* its process and thread IDs */
    uint64_t start_ns, end_ns;
    uint32_t thread, node;
    bool is_state; /* its innermost frame is no code, and is timed exactly */
};

struct moments {
    VECTOR(struct moment) all; /* by thread, then time */
};

static int compare_moments(const void *left, const void *right)
{
    const struct moment *a = left, *b = right;
    return COMPARE(a->task, b->task) ?: COMPARE(a->start_ns, b->start_ns);
}

static void write_edge(struct writer *writer, char phase, uint32_t thread, uint64_t ns,
                       const struct tree_node *node)
{
    if (only_measure(writer, node->label))
        return;
    start_event(writer, phase, thread, node->depth - 1);
    write_time(writer, "ts", ns);
    const struct label *label = &writer->labels.all.items[node->label];
    if (phase == 'B' && label->language) {
        AUTO_FREE char *file = quoted(label->binary);
        fprintf(writer->stream, ",\"args\":{\"file\":%s}", file);
    }
    end_event(writer, node->label);
}

/* Ends the frames that only the one stack has, and begins those that only the other has. */
static void change_stack(struct writer *writer, const struct tree *tree, uint32_t thread,
                         uint64_t ns, uint32_t from, uint32_t to)
{
    const struct tree_node *nodes = tree->nodes.items;
    AUTO_VECTOR(uint32_t) begun = {0};
    while (from != to) {
        if (nodes[from].depth >= nodes[to].depth) {
            write_edge(writer, 'E', thread, ns, &nodes[from]);
            from = nodes[from].parent;
        } else {
            vector_push(&begun, to);
            to = nodes[to].parent;
        }
    }
    while (begun.count)
        write_edge(writer, 'B', thread, ns, &nodes[begun.items[--begun.count]]);
}

/* A sample whose weight is no time is drawn as long as a period. */
static uint64_t length_ns(const struct profile *profile, const struct profile_sample *sample)
{
    if (profile->metrics.items[sample->metric].unit == UNIT_NANOSECONDS)
        return sample->weight;
    return sample->weight * profile_weight_ns(profile, sample->metric) ?: profile->origin.period_ns;
}

/* `leaves` has the node of each sample that is shown. */
static struct moments find_moments(const struct profile *profile, const uint32_t *leaves)
{
    struct moments moments = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        const struct profile_thread *thread = &profile->threads.items[sample->thread];
        uint32_t binary = profile_node_frame(profile, sample->node)->binary;
        if (leaves[i] != TREE_ROOT)
            vector_push(&moments.all,
                        (struct moment){map_pair(thread->pid, thread->tid), sample->time_ns,
                                        sample->time_ns + length_ns(profile, sample),
                                        sample->thread, leaves[i],
                                        profile->binaries.items[binary].holds_states});
    }
    vector_sort(&moments.all, compare_moments);
    return moments;
}

static void write_moments(struct writer *writer, const struct tree *tree,
                          const struct moments *moments)
{
    uint64_t period_ns = writer->profile->origin.period_ns;
    uint32_t open = TREE_ROOT;
    VECTOR_EACH(moment, &moments->all) {
        if (writer->size > bounds_largest_output(writer->profile))
            return;
        change_stack(writer, tree, moment->thread, moment->start_ns, open, moment->node);
        /* A sample that comes a little late has only been delayed; otherwise the thread waited. */
        bool goes_on = moment != vector_last(&moments->all) && moment[1].task == moment->task &&
                       moment[1].start_ns <= moment->end_ns + period_ns / 2;
        open = goes_on ? moment->node : TREE_ROOT;
        if (goes_on && moment->is_state && moment[1].start_ns > moment->end_ns + MICROSECOND)
            open = tree->nodes.items[open].parent;
        change_stack(writer, tree, moment->thread, moment->end_ns, moment->node, open);
    }
}

static struct error *write_samples(struct writer *writer, const struct selection *selection)
{
    AUTO_FREE uint32_t *leaves = xcalloc(writer->profile->samples.count, sizeof *leaves);
    AUTO(tree_deinit) struct tree tree;
    top_down_build(&tree, &writer->labels, selection, &(struct top_down_options){.leaves = leaves});
    AUTO_FREE struct moments moments = find_moments(writer->profile, leaves);
    write_moments(writer, &tree, &moments);
    TRY(start_writing(writer));
    write_moments(writer, &tree, &moments);
    return NULL;
}

static void write_name(struct writer *writer, uint32_t thread, uint32_t depth, const char *kind,
                       const char *name)
{
    AUTO_FREE char *text = quoted(name);
    start_event(writer, 'M', thread, depth);
    fprintf(writer->stream, ",\"name\":\"%s\",\"args\":{\"name\":%s}}", kind, text);
}

/* A viewer has one name for each process and thread: the last. */
static void write_names(struct writer *writer)
{
    AUTO(map_deinit) struct map processes = {0};
    AUTO(map_deinit) struct map threads = {0};
    for (uint32_t i = writer->profile->threads.count; i--;) {
        const struct profile_thread *thread = &writer->profile->threads.items[i];
        if (!writer->has_events[i])
            continue;
        if (map_intern(&processes, thread->pid, i) == i)
            write_name(writer, i, 0, "process_name", thread->process_name);
        if (map_intern(&threads, map_pair(thread->pid, thread->tid), i) == i)
            write_name(writer, i, 0, "thread_name", thread->name);
    }
    VECTOR_EACH(track, &writer->further) {
        const struct profile_thread *thread = &writer->profile->threads.items[track->thread];
        uint32_t depth = track->level * TRACK_DEPTH;
        AUTO_FREE char *name =
            xformat("%s %" PRIu32 ", from depth %" PRIu32, thread->name, thread->tid, depth);
        write_name(writer, track->thread, depth, "thread_name", name);
    }
}

static bool draws_calls(const struct selection *selection)
{
    return metric_is_of_calls(selection_metric(selection));
}

static void write_overview(FILE *stream, const struct selection *selection)
{
    AUTO(overview_deinit) struct overview overview;
    overview_init(&overview, selection);
    json_auto_t *data = json_object();
    json_put(data, "command", json_string(overview.command));
    json_put(data, "recording", json_string(overview.recording));
    json_put(data, "spans",
             json_string(draws_calls(selection)
                             ? "Each is one call, and includes the time of the hooks. One with "
                               "is_at_least was still open at its end."
                             : "Each joins consecutive samples, and may stand for many calls."));
    json_t *caveats = json_put_array(data, "caveats");
    VECTOR_EACH(caveat, &overview.caveats.all)
        json_push(caveats, json_string(caveat->text));
    json_dumpf(data, stream, JSON_COMPACT);
}

static void writer_deinit(struct writer *writer)
{
    for (size_t i = 0; writer->members && i < writer->labels.all.count; i++)
        free(writer->members[i]);
    free(writer->members);
    labels_deinit(&writer->labels);
    free(writer->has_events);
    vector_deinit(&writer->further);
    map_deinit(&writer->tasks);
    map_deinit(&writer->further_numbers);
}

struct error *export_chrome(FILE *stream, const struct export_source *source)
{
    const struct profile *profile = source->selection->profile;
    AUTO(writer_deinit) struct writer writer = {stream, profile, "\n", .is_measuring = true};
    writer.has_events = xcalloc(profile->threads.count, sizeof *writer.has_events);
    TRY((draws_calls(source->selection) ? write_calls : write_samples)(&writer, source->selection));
    write_names(&writer);
    fprintf(stream, "\n],\"displayTimeUnit\":\"%s\",\"otherData\":",
            draws_calls(source->selection) ? "ns" : "ms");
    write_overview(stream, source->selection);
    fputs("}\n", stream);
    return NULL;
}
