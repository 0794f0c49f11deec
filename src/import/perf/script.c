/* The text of `perf script`: for each sample a heading, and then the frames of its call chain. */
#include "base/sort.h"
#include "base/text.h"
#include "import/perf/script_events.h"
#include "import/perf/script_stacks.h"

enum { PID_LIKE = 100, COMM_WIDTH = 16 };

/* What the last lines were. */
enum position {
    BETWEEN_SAMPLES,
    AFTER_HEADING,
    IN_CHAIN,
    IN_OTHER_RECORD, /* such as --show-task-events prints */
    IN_COMMAND,      /* that --header gives, which may take several lines */
};

struct reader {
    struct transcript transcript;
    struct script_stacks stacks;
    struct script_events events;
    bool has_times; /* then no line without one is a heading */

    enum position position;
    bool may_have_source;
    bool names_files;              /* as the last frame did, at its end */
    struct script_heading heading; /* of the sample in hand */
    struct buffer heading_text;    /* which that points into */

    bool has_events;
    size_t stray_count, first_stray;
};

static void reader_deinit(struct reader *reader)
{
    buffer_deinit(&reader->heading_text);
    script_events_deinit(&reader->events);
    script_stacks_deinit(&reader->stacks);
    transcript_deinit(&reader->transcript);
}

static struct error *end_sample(struct reader *reader)
{
    struct transcript *transcript = &reader->transcript;
    const struct script_heading *heading = &reader->heading;
    enum position position = reader->position;
    reader->position = BETWEEN_SAMPLES;
    if (position != AFTER_HEADING && position != IN_CHAIN)
        return NULL;
    struct profile_sample sample = {heading->time_ns, .node = script_stacks_take(&reader->stacks)};
    reader->has_events |= *heading->event != '\0';
    if (sample.node == PROFILE_NO_NODE)
        sample.node = transcript_empty_stack(transcript);
    if (position != IN_CHAIN)
        sample.ending = transcript_ending(transcript, ending_reason(ENDING_NO_STACK));
    sample.thread =
        transcript_thread(transcript, (struct profile_thread){heading->pid, heading->tid,
                                                              heading->comm, heading->comm});
    transcript->import->result->samples++;
    return script_events_add(&reader->events, heading, sample);
}

static bool is_blank(const char *line)
{
    return !line[strspn(line, " \t\f\v")];
}

static bool ends_with_file(const char *frame)
{
    const char *last = strrchr(frame, ')');
    return last && is_blank(last + 1);
}

static struct error *add_frame(struct reader *reader, const char *line)
{
    reader->names_files = ends_with_file(line);
    reader->may_have_source = true;
    return script_stacks_add(&reader->stacks, line);
}

/* The frames after such a line cannot be known to belong to the sample before it. */
static struct error *pass_stray(struct reader *reader, size_t number)
{
    reader->first_stray = reader->first_stray ?: number;
    reader->stray_count++;
    return end_sample(reader);
}

static struct error *read_frame(struct reader *reader, const char *line, size_t number)
{
    if (reader->position == IN_OTHER_RECORD)
        return NULL;
    if (reader->position == BETWEEN_SAMPLES && reader->has_times)
        return pass_stray(reader, number);
    bool lacks_heading = reader->position == BETWEEN_SAMPLES || !reader->heading_text.size;
    if (lacks_heading) {
        reader->heading = (struct script_heading){"", ""};
        reader->heading_text.size = 0;
    }
    if (lacks_heading && !script_line_is_indented_for_chain(line)) {
        TRY(end_sample(reader));
        reader->position = AFTER_HEADING;
        return add_frame(reader, line);
    }
    if (reader->position == AFTER_HEADING) /* what that had was the address of data */
        script_stacks_clear(&reader->stacks);
    reader->position = IN_CHAIN;
    return add_frame(reader, line);
}

static struct error *read_heading(struct reader *reader, const char *line)
{
    TRY(end_sample(reader));
    const char *record = strstr(line, "PERF_RECORD_");
    if (record) {
        static const char lost[] = "PERF_RECORD_LOST lost ";
        if (strncmp(record, lost, strlen(lost)) == 0)
            reader->transcript.totals.lost_samples +=
                (uint32_t)strtoul(record + strlen(lost), NULL, 10);
        reader->position = IN_OTHER_RECORD;
        return NULL;
    }
    reader->heading_text.size = 0;
    buffer_string(&reader->heading_text, line);
    reader->heading = script_line_split_heading((char *)reader->heading_text.bytes);
    reader->position = AFTER_HEADING;
    return reader->heading.frame ? add_frame(reader, reader->heading.frame) : NULL;
}

/* The value in "# KEY : VALUE", or NULL. */
static const char *comment_value(const char *line, const char *key)
{
    line += strspn(line, "# ");
    if (strncmp(line, key, strlen(key)) != 0)
        return NULL;
    line += strlen(key) + strspn(line + strlen(key), " ");
    return *line == ':' ? line + 1 + strspn(line + 1, " ") : NULL;
}

static void read_comment(struct reader *reader, const char *line)
{
    struct transcript *transcript = &reader->transcript;
    const char *machine = comment_value(line, "arch"), *perf = comment_value(line, "cmdline");
    const char *command = perf ? strstr(perf, " -- ") : NULL;
    if (machine)
        transcript->origin.machine = transcript_text(transcript, machine);
    if (command && command[strspn(command, " -")]) {
        AUTO_FREE char *copy = xstrdup(command + strlen(" -- "));
        transcript->origin.command = transcript_text(transcript, lines_trimmed(copy));
        transcript->origin.command_is_path = false;
    }
    if (perf)
        reader->position = IN_COMMAND;
    else if (reader->position == IN_COMMAND)
        reader->position = BETWEEN_SAMPLES;
}

static bool is_comment(const char *line)
{
    return line[0] == '#' && (!line[1] || line[1] == ' ');
}

/* Without times, only its place and its other fields tell a heading from one of perf's messages. */
static bool is_heading(const struct reader *reader, const char *line)
{
    if (script_line_has_time(line) || strstr(line, "PERF_RECORD_"))
        return true;
    if (reader->has_times)
        return false;
    AUTO_FREE char *copy = xstrdup(line);
    struct script_heading heading = script_line_split_heading(copy);
    if (heading.frame || heading.has_id || heading.has_period)
        return true;
    if (reader->has_events && !*heading.event)
        return false;
    return reader->position != IN_CHAIN && strlen(heading.comm) < COMM_WIDTH;
}

static struct error *read_line(struct reader *reader, const char *line, size_t number)
{
    bool may_be_source = reader->may_have_source;
    reader->may_have_source = false;
    if (reader->position == IN_COMMAND && !is_comment(line) && !script_line_has_time(line))
        return NULL;
    if (is_blank(line))
        return end_sample(reader);
    bool is_in_chain = reader->position == IN_CHAIN ||
                       (reader->position == AFTER_HEADING && !reader->heading.frame);
    if (is_comment(line))
        read_comment(reader, line);
    else if (may_be_source && script_line_is_source(line))
        script_stacks_add_source(&reader->stacks, line);
    else if (script_line_is_frame(line, is_in_chain))
        return read_frame(reader, line, number);
    else if (is_heading(reader, line))
        return read_heading(reader, line);
    else if (reader->position != IN_OTHER_RECORD)
        return pass_stray(reader, number);
    return NULL;
}

/* For a last line that has no end. It may just have lost its line feed in an editor. */
static bool is_cut_frame(const struct reader *reader, const char *line)
{
    return *line == '\t' && reader->names_files && !ends_with_file(line) &&
           (reader->position == AFTER_HEADING || reader->position == IN_CHAIN);
}

/* Its stack lacks its callers, and may end in half a name. */
static void drop_cut_sample(struct reader *reader)
{
    reader->position = BETWEEN_SAMPLES;
    transcript_warn(&reader->transcript, "the file is truncated: its last sample is left out");
}

/* perf's times are since the machine started. It prints the samples of some events last. */
static void settle_times(struct transcript *transcript)
{
    __typeof__(transcript->weights.samples) *samples = &transcript->weights.samples;
    if (!samples->count)
        return;
    vector_sort_by(samples, time_ns);
    uint64_t start_ns = samples->items[0].time_ns;
    VECTOR_EACH(sample, samples)
        sample->time_ns -= start_ns;
    transcript->totals.duration_ns = vector_last(samples)->time_ns;
}

/* A process goes by the name of its first thread. */
static void settle_process_names(struct transcript *transcript)
{
    AUTO(map_deinit) struct map leaders = {0};
    VECTOR_EACH(thread, &transcript->threads)
        if (thread->pid && thread->pid == thread->tid)
            map_set(&leaders, thread->pid, thread - transcript->threads.items);
    VECTOR_EACH(thread, &transcript->threads)
        if (thread->pid != thread->tid && map_get(&leaders, thread->pid) != MAP_ABSENT)
            thread->process_name = transcript->threads.items[map_get(&leaders, thread->pid)].name;
}

static struct error *finish(struct reader *reader)
{
    static const char remedy[] = "run 'perf script' without -F, or add the fields ip and sym";
    struct transcript *transcript = &reader->transcript;
    if (!transcript->import->result->samples)
        return error_new("it is the text of 'perf script', but has no samples");
    if (!reader->stacks.has_names && !reader->has_events)
        return error_advise(error_new("it looks like the text of 'perf script' without functions"),
                            remedy);
    if (!reader->stacks.has_names)
        transcript_warn(transcript, "no sample names a function; record with -g, and %s", remedy);
    if (reader->stray_count)
        transcript_warn(transcript, "left out %zu line%s that fit no sample, from line %zu on",
                        reader->stray_count, plural(reader->stray_count), reader->first_stray);
    script_events_finish(&reader->events);
    settle_times(transcript);
    settle_process_names(transcript);
    return transcript_write(transcript);
}

/* The kinds of line at the start of a text. */
struct census {
    size_t timed, frames, counted, tasks, others;
    bool has_header;
};

/* "COMM PID" is also a stack of one frame with its count. But perf aligns it, and repeats it. */
static bool is_task(const char *line, const char *last_line, bool is_counted)
{
    AUTO_FREE char *copy = xstrdup(line);
    struct script_heading heading = script_line_split_heading(copy);
    if (heading.frame && !is_counted)
        return true;
    if (strchr(line, ';') || !(heading.has_id || heading.has_period))
        return false;
    bool is_aligned = *copy == ' ' && strlen(copy) == COMM_WIDTH && *heading.comm;
    return is_aligned || heading.pid || *heading.event ||
           (MAX(heading.tid, heading.period) >= PID_LIKE && strcmp(line, last_line) == 0);
}

static bool ends_in_count(const char *line)
{
    AUTO_FREE char *copy = xstrdup(line);
    const char *start = lines_trimmed(copy), *word = start + strlen(start);
    while (word > start && strchr("0123456789.eE+-", word[-1]))
        word--;
    return *word && (word == start || word[-1] == ' ' || word[-1] == '\t');
}

static struct census take_census(const struct lines *lines)
{
    struct census census = {0};
    AUTO_FREE char *start = xstrdup(lines_ahead(lines));
    const char *last_line = "";
    for (char *rest = start, *line; (line = strsep(&rest, "\r\n"));) {
        census.has_header |= is_comment(line) && comment_value(line, "captured on");
        if (is_blank(line) || is_comment(line))
            continue;
        bool is_counted = ends_in_count(line);
        bool is_stack = is_counted && strchr(line, ';');
        if (!is_stack && *line != '\t' && script_line_has_time(line))
            census.timed++;
        else if (!is_counted && script_line_is_frame(line, false))
            census.frames++;
        else if (is_task(line, last_line, is_counted))
            census.tasks++;
        else if (is_counted && *line != '\t')
            census.counted++;
        else
            census.others++;
        last_line = line;
    }
    return census;
}

bool import_is_perf_script(const struct lines *lines)
{
    struct census census = take_census(lines);
    size_t own = census.timed + census.frames + census.tasks;
    return own ? own >= census.counted : census.has_header && !census.counted && !census.others;
}

struct error *import_perf_script(struct import *import, struct lines *lines)
{
    AUTO(reader_deinit)
    struct reader reader = {.stacks = {&reader.transcript}, .events = {&reader.transcript}};
    transcript_init(&reader.transcript, import, "perf script");
    reader.has_times = take_census(lines).timed;
    for (;;) {
        char *line;
        TRY(lines_next(lines, &line));
        if (!line)
            break;
        if (!lines->ending && is_cut_frame(&reader, line))
            drop_cut_sample(&reader);
        else
            TRY(error_wrap(read_line(&reader, line, lines->number), "line %zu", lines->number));
        TRY(transcript_check(&reader.transcript));
    }
    TRY(end_sample(&reader));
    return finish(&reader);
}
