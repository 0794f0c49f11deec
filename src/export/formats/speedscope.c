/* speedscope's own format. A profile in it is a list of stacks, or a list of events that open and
 * close frames. */
#include <inttypes.h>

#include "analysis/bounds.h"
#include "export/formats/formats.h"
#include "export/formats/stack_table.h"
#include "export/formats/tracks.h"
#include "export/json.h"

/* A stack, or STACK_NONE for a gap. */
struct span {
    uint32_t entry;
    uint64_t width;
};

struct writer {
    FILE *stream;
    const struct profile *profile;
    struct stack_table stacks;
    VECTOR(struct span) spans; /* of the profile being written; the last is a gap */
    VECTOR(uint32_t) listed;
    size_t profile_count;
    const char *separator; /* before the next event */
    uint64_t now;          /* in the unit of the profile being written */
};

static void write_text(FILE *stream, const char *text)
{
    json_auto_t *string = json_text(text);
    json_dumpf(string, stream, JSON_ENCODE_ANY);
}

static void start_profile(struct writer *writer, const struct profile_thread *thread,
                          const char *subject, enum metric_unit unit)
{
    static const char *const units[UNIT_KINDS] = {
        [UNIT_COUNT] = "none", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"};
    AUTO_FREE char *name = xformat("%s %" PRIu32 " in %s %" PRIu32 ": %s", thread->name,
                                   thread->tid, thread->process_name, thread->pid, subject);
    fprintf(writer->stream, "%s\n{\"name\":", writer->profile_count++ ? "," : "");
    write_text(writer->stream, name);
    fprintf(writer->stream, ",\"unit\":\"%s\",\"startValue\":0,", units[unit]);
    writer->now = 0;
}

static void start_events(struct writer *writer)
{
    fputs("\"type\":\"evented\",\"events\":[", writer->stream);
    writer->separator = "\n";
}

static void end_profile(const struct writer *writer)
{
    fprintf(writer->stream, "],\"endValue\":%" PRIu64 "}", writer->now);
}

static void write_event(struct writer *writer, char type, uint32_t place)
{
    fprintf(writer->stream, "%s{\"type\":\"%c\",\"frame\":%" PRIu32 ",\"at\":%" PRIu64 "}",
            writer->separator, type, place, writer->now);
    writer->separator = ",\n";
}

static uint32_t depth_of(const struct writer *writer, uint32_t entry)
{
    return entry == STACK_NONE ? 0 : writer->stacks.entries.items[entry].depth;
}

/* The innermost entry that two stacks share. */
static uint32_t common_part(const struct writer *writer, uint32_t a, uint32_t b)
{
    while (a != b) {
        uint32_t *deeper = depth_of(writer, a) >= depth_of(writer, b) ? &a : &b;
        *deeper = writer->stacks.entries.items[*deeper].caller;
    }
    return a;
}

/* Lists the places of a stack from its leaf, up to the part that is left out. */
static void list_places(struct writer *writer, uint32_t entry, uint32_t left_out)
{
    writer->listed.count = 0;
    for (; entry != left_out; entry = writer->stacks.entries.items[entry].caller)
        vector_push(&writer->listed, writer->stacks.entries.items[entry].place);
}

static void write_as_events(struct writer *writer)
{
    start_events(writer);
    uint32_t open = STACK_NONE;
    VECTOR_EACH(span, &writer->spans) {
        uint32_t kept = common_part(writer, open, span->entry);
        list_places(writer, open, kept);
        VECTOR_EACH(place, &writer->listed)
            write_event(writer, 'C', *place);
        list_places(writer, span->entry, kept);
        for (size_t i = writer->listed.count; i--;)
            write_event(writer, 'O', writer->listed.items[i]);
        open = span->entry;
        writer->now += span->width;
    }
}

static void write_as_stacks(struct writer *writer)
{
    fputs("\"type\":\"sampled\",\"samples\":[", writer->stream);
    VECTOR_EACH(span, &writer->spans) {
        fputs(span == writer->spans.items ? "\n[" : ",\n[", writer->stream);
        list_places(writer, span->entry, STACK_NONE);
        for (size_t i = writer->listed.count; i--;)
            fprintf(writer->stream, "%" PRIu32 "%s", writer->listed.items[i], i ? "," : "");
        fputc(']', writer->stream);
    }
    fputs("],\n\"weights\":[", writer->stream);
    VECTOR_EACH(span, &writer->spans) {
        fprintf(writer->stream, "%s%" PRIu64, span == writer->spans.items ? "" : ",", span->width);
        writer->now += span->width;
    }
}

/* Roughly what the spans take, in the form that is shorter. Events are wordy, but do not repeat
 * what neighbouring stacks share: they pay for deep ones. */
struct form {
    uint64_t size;
    bool has_events;
};

/* Stops counting soon after `most` bytes. */
static struct form choose_form(const struct writer *writer, uint64_t most)
{
    enum { EVENTS_SIZE = 80, LISTED_SIZE = 5 }; /* of one frame */
    uint64_t listed = 0, events = 0;
    VECTOR_EACH(span, &writer->spans)
        listed += (uint64_t)LISTED_SIZE * depth_of(writer, span->entry);
    uint32_t open = STACK_NONE;
    for (size_t i = 0; i < writer->spans.count && events <= MIN(listed, most); i++) {
        uint32_t entry = writer->spans.items[i].entry;
        uint64_t opened =
            depth_of(writer, entry) - depth_of(writer, common_part(writer, open, entry));
        events += EVENTS_SIZE * opened;
        open = entry;
    }
    return (struct form){MIN(listed, events), events < listed};
}

static void add_span(struct writer *writer, uint32_t entry, uint64_t width)
{
    if (!writer->spans.count || vector_last(&writer->spans)->entry != entry)
        vector_push(&writer->spans, (struct span){entry});
    vector_last(&writer->spans)->width += width;
}

static enum metric_unit unit_of_track(const struct writer *writer, const struct track *track)
{
    return profile_weight_ns(writer->profile, track->metric)
               ? UNIT_NANOSECONDS
               : writer->profile->metrics.items[track->metric].unit;
}

/* Each sample is as wide as its weight, so that the totals hold. Where that is time, a sample that
 * comes later than a mere delay explains has a gap before it. */
static void lay_out_spans(struct writer *writer, const struct track *track)
{
    uint64_t cpu_ns = profile_weight_ns(writer->profile, track->metric), end = 0;
    enum metric_unit unit = unit_of_track(writer, track);
    writer->spans.count = 0;
    VECTOR_EACH(sample, &track->samples) {
        uint64_t width = (*sample)->weight * MAX(cpu_ns, 1);
        if (unit == UNIT_NANOSECONDS && (*sample)->time_ns > end + width) {
            add_span(writer, STACK_NONE, (*sample)->time_ns - end);
            end = (*sample)->time_ns;
        }
        add_span(writer, stack_table_add(&writer->stacks, *sample), width);
        end += width;
    }
    add_span(writer, STACK_NONE, 0);
}

/* Stops counting soon after the limit. */
static uint64_t written_size(struct writer *writer, const struct tracks *tracks)
{
    uint64_t size = 0, most = bounds_largest_output(writer->profile);
    for (size_t i = 0; i < tracks->all.count && size <= most; i++) {
        lay_out_spans(writer, &tracks->all.items[i]);
        size += choose_form(writer, most - size).size;
    }
    return size;
}

static void write_samples(struct writer *writer, const struct track *track)
{
    lay_out_spans(writer, track);
    start_profile(writer, track->thread, writer->profile->metrics.items[track->metric].name,
                  unit_of_track(writer, track));
    (choose_form(writer, UINT64_MAX).has_events ? write_as_events : write_as_stacks)(writer);
    end_profile(writer);
}

struct open_call {
    uint32_t place;
    uint64_t end_ns;
};

struct open_calls {
    VECTOR(struct open_call) all;
};

static void close_calls(struct writer *writer, struct open_calls *open, uint64_t until_ns)
{
    for (; open->all.count && vector_last(&open->all)->end_ns <= until_ns; open->all.count--) {
        writer->now = vector_last(&open->all)->end_ns;
        write_event(writer, 'C', vector_last(&open->all)->place);
    }
}

static void write_calls(struct writer *writer, const struct track *track)
{
    start_profile(writer, track->thread, "timeline", UNIT_NANOSECONDS);
    start_events(writer);
    AUTO_FREE uint64_t *ends_ns = track_nested_ends(track);
    AUTO_FREE struct open_calls open = {0};
    for (size_t i = 0; i < track->calls.count; i++) {
        const struct profile_call *call = track->calls.items[i];
        uint32_t frame = writer->profile->nodes.items[call->node].frame;
        uint32_t place = stack_table_place(&writer->stacks, frame, 0);
        close_calls(writer, &open, call->start_ns);
        writer->now = call->start_ns;
        write_event(writer, 'O', place);
        vector_push(&open.all, (struct open_call){place, ends_ns[i]});
    }
    close_calls(writer, &open, UINT64_MAX);
    end_profile(writer);
}

static void write_frames(const struct writer *writer)
{
    json_auto_t *frames = json_array();
    VECTOR_EACH(place, &writer->stacks.places) {
        const struct label *label = stack_table_label(&writer->stacks, place);
        json_t *frame = json_push_object(frames);
        json_put(frame, "name", json_string(label->title));
        if (*place->file || *label->binary)
            json_put(frame, "file", json_text(*place->file ? place->file : label->binary));
        if (*place->file && place->line)
            json_put_count(frame, "line", place->line);
    }
    json_dumpf(frames, writer->stream, JSON_COMPACT);
}

static void writer_deinit(struct writer *writer)
{
    stack_table_deinit(&writer->stacks);
    vector_deinit(&writer->spans);
    vector_deinit(&writer->listed);
}

struct error *export_speedscope(FILE *stream, const struct export_source *source)
{
    const struct profile *profile = source->selection->profile;
    AUTO(writer_deinit)
    struct writer writer = {stream, profile, {profile, source->shows_tasks, .merges_lines = true}};
    AUTO(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, source->selection);
    TRY(bounds_check_output(profile, written_size(&writer, &tracks),
                            BOUNDS_REMEDY_FILTER ", or the format firefox"));
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"backstay\",\"name\":",
          stream);
    write_text(stream, *profile->origin.command ? profile->origin.command : "profile");
    fprintf(stream, ",\"activeProfileIndex\":%zu,\"profiles\":[", tracks.heaviest);
    VECTOR_EACH(track, &tracks.all)
        write_samples(&writer, track);
    VECTOR_EACH(track, &tracks.all)
        if (track->calls.count)
            write_calls(&writer, track);
    fputs("],\n\"shared\":{\"frames\":", stream);
    write_frames(&writer);
    fputs("}}\n", stream);
    return NULL;
}
