/* speedscope's own format. Its profiles are lists of events here, which unlike lists of stacks do
 * not repeat what neighbours share. */
#include <inttypes.h>

#include "export/formats.h"
#include "export/json.h"
#include "export/stack_table.h"
#include "export/tracks.h"
#include "export/units.h"

struct writer {
    FILE *stream;
    const struct profile *profile;
    struct stack_table stacks;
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
                          const char *subject, enum unit unit)
{
    static const char *const units[UNIT_KINDS] = {
        [UNIT_COUNT] = "none", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"};
    AUTO_FREE char *name = xformat("%s %" PRIu32 " in %s %" PRIu32 ": %s", thread->name,
                                   thread->tid, thread->process_name, thread->pid, subject);
    fprintf(writer->stream,
            "%s\n{\"type\":\"evented\",\"name\":", writer->profile_count++ ? "," : "");
    write_text(writer->stream, name);
    fprintf(writer->stream, ",\"unit\":\"%s\",\"startValue\":0,\"events\":[", units[unit]);
    writer->separator = "\n";
    writer->now = 0;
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

/* Closes the frames that only the one stack has, and opens those that only the other has. */
static void change_stack(struct writer *writer, uint32_t from, uint32_t to)
{
    const struct stack_entry *entries = writer->stacks.entries.items;
    AUTO_VECTOR(uint32_t) opened = {0};
    while (from != to) {
        if (depth_of(writer, from) >= depth_of(writer, to)) {
            write_event(writer, 'C', entries[from].place);
            from = entries[from].caller;
        } else {
            vector_push(&opened, entries[to].place);
            to = entries[to].caller;
        }
    }
    while (opened.count)
        write_event(writer, 'O', opened.items[--opened.count]);
}

/* Each sample is as wide as its weight, so that the totals hold. Where that is time, a sample that
 * comes later than a mere delay explains has a gap before it. */
static void write_samples(struct writer *writer, const struct track *track)
{
    uint64_t cpu_ns = unit_cpu_ns(writer->profile, track->metric);
    enum unit unit = cpu_ns ? UNIT_NANOSECONDS : unit_of_metric(writer->profile, track->metric);
    start_profile(writer, track->thread, writer->profile->metrics.items[track->metric].name, unit);
    uint32_t open = STACK_NONE;
    VECTOR_EACH(sample, &track->samples) {
        uint64_t width = (*sample)->weight * MAX(cpu_ns, 1);
        if (unit == UNIT_NANOSECONDS && (*sample)->time_ns > writer->now + width) {
            change_stack(writer, open, STACK_NONE);
            open = STACK_NONE;
            writer->now = (*sample)->time_ns;
        }
        uint32_t entry = stack_table_add(&writer->stacks, *sample);
        change_stack(writer, open, entry);
        open = entry;
        writer->now += width;
    }
    change_stack(writer, open, STACK_NONE);
    end_profile(writer);
}

struct open_calls {
    VECTOR(struct open_call {
        uint32_t place;
        uint64_t end_ns;
    })
    all;
};

static void close_calls(struct writer *writer, struct open_calls *open, uint64_t until_ns)
{
    for (; open->all.count && vector_last(&open->all)->end_ns <= until_ns; open->all.count--) {
        writer->now = MAX(writer->now, vector_last(&open->all)->end_ns);
        write_event(writer, 'C', vector_last(&open->all)->place);
    }
}

/* The format knows only nested calls, so one that another outlives, as among coroutines, ends with
 * that one. */
static void write_calls(struct writer *writer, const struct track *track)
{
    start_profile(writer, track->thread, "timeline", UNIT_NANOSECONDS);
    struct open_calls open = {0};
    VECTOR_EACH(call, &track->calls) {
        uint32_t frame = writer->profile->nodes.items[(*call)->node].frame;
        close_calls(writer, &open, (*call)->start_ns);
        writer->now = (*call)->start_ns;
        vector_push(&open.all, (struct open_call){stack_table_place(&writer->stacks, frame, 0),
                                                  writer->now + (*call)->duration_ns});
        write_event(writer, 'O', vector_last(&open.all)->place);
    }
    close_calls(writer, &open, UINT64_MAX);
    vector_deinit(&open.all);
    end_profile(writer);
}

static void write_frames(const struct writer *writer)
{
    json_auto_t *frames = json_array();
    VECTOR_EACH(place, &writer->stacks.places) {
        const struct label *label = stack_table_label(&writer->stacks, place);
        json_t *frame = json_push_object(frames);
        json_put(frame, "name", json_string(label->name));
        if (*place->file || *label->binary)
            json_put(frame, "file", json_text(*place->file ? place->file : label->binary));
        if (*place->file && place->line)
            json_put_count(frame, "line", place->line);
    }
    json_dumpf(frames, writer->stream, JSON_COMPACT);
}

void export_speedscope(FILE *stream, const struct export_source *source)
{
    const struct profile *profile = source->selection->profile;
    struct writer writer = {stream, profile, {profile, source->shows_tasks, .merges_lines = true}};
    AUTO(tracks_deinit) struct tracks tracks;
    tracks_init(&tracks, source->selection);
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
    stack_table_deinit(&writer.stacks);
}
