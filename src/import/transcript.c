#include "import/transcript.h"

#include "profile/format.h"

/* In memory, here or when the profile is read. */
enum { TEXT_COST = 64, LINE_COST = 64, NODE_COST = 64, ITEM_COST = 256 };

/* A format that refers to names by number could have one long name copied without end. */
static const uint64_t largest_text_size = (uint64_t)2 << 30;

void transcript_init(struct transcript *transcript, struct import *import, const char *format)
{
    *transcript = (struct transcript){
        import,
        {import->input.name, "", format, .hides_breaks = true, .command_is_path = true},
        .weights = {&import->budget},
    };
    string_pool_number(&transcript->reasons, ""); /* PROFILE_WHOLE */
}

void transcript_deinit(struct transcript *transcript)
{
    weights_deinit(&transcript->weights);
    vector_deinit(&transcript->binaries);
    vector_deinit(&transcript->frames);
    vector_deinit(&transcript->lines);
    vector_deinit(&transcript->nodes);
    vector_deinit(&transcript->threads);
    vector_deinit(&transcript->warnings);
    string_pool_deinit(&transcript->texts);
    string_pool_deinit(&transcript->reasons);
    map_deinit(&transcript->binary_numbers);
    map_deinit(&transcript->node_numbers);
    map_deinit(&transcript->thread_numbers);
    map_deinit(&transcript->id_pairs);
    map_deinit(&transcript->name_pairs);
}

static void spend(struct transcript *transcript, uint64_t bytes)
{
    budget_spend(&transcript->import->budget, bytes);
}

static uint32_t number_in(struct transcript *transcript, struct string_pool *pool, const char *text)
{
    size_t fresh = pool->strings.count, length = strlen(text);
    uint32_t number = string_pool_number(pool, text);
    transcript->text_size += length;
    if (number == fresh)
        spend(transcript, TEXT_COST + 2 * length); /* the writer keeps a copy too */
    return number;
}

static uint32_t keep(struct transcript *transcript, const char **text)
{
    uint32_t number = number_in(transcript, &transcript->texts, *text);
    *text = transcript->texts.strings.items[number];
    return number;
}

const char *transcript_text(struct transcript *transcript, const char *text)
{
    keep(transcript, &text);
    return text;
}

uint32_t transcript_binary(struct transcript *transcript, struct profile_binary binary)
{
    uint64_t key = map_pair(keep(transcript, &binary.path), binary.kind);
    keep(transcript, &binary.build_id);
    return vector_intern(&transcript->binaries, &transcript->binary_numbers, key,
                         (spend(transcript, ITEM_COST), binary));
}

uint32_t transcript_frame(struct transcript *transcript, uint32_t binary, uint64_t address,
                          const struct profile_line_text *lines, size_t count)
{
    vector_push(&transcript->frames,
                (struct profile_frame){address, binary, .first_line = transcript->lines.count,
                                       .line_count = count});
    for (size_t i = 0; i < count; i++) {
        struct profile_line_text line = lines[i];
        keep(transcript, &line.function);
        keep(transcript, &line.file);
        vector_push(&transcript->lines, line);
    }
    spend(transcript, ITEM_COST + count * LINE_COST);
    return transcript->frames.count - 1;
}

uint32_t transcript_node(struct transcript *transcript, uint32_t parent, uint32_t frame)
{
    return vector_intern(&transcript->nodes, &transcript->node_numbers, map_pair(parent, frame),
                         (spend(transcript, NODE_COST), (struct profile_node){parent, frame}));
}

uint32_t transcript_empty_stack(struct transcript *transcript)
{
    static const uint64_t key = UINT64_MAX; /* that of no other node */
    if (map_get(&transcript->node_numbers, key) == MAP_ABSENT) {
        uint32_t binary = transcript_binary(
            transcript, (struct profile_binary){PROFILE_BINARY_UNKNOWN, "[unknown]", ""});
        uint32_t frame = transcript_frame(transcript, binary, 0,
                                          &(struct profile_line_text){"[unknown]", ""}, 1);
        map_set(&transcript->node_numbers, key,
                transcript_node(transcript, PROFILE_NO_NODE, frame));
    }
    return map_get(&transcript->node_numbers, key);
}

static uint32_t number_pair(struct map *pairs, uint32_t first, uint32_t second)
{
    return map_intern(pairs, map_pair(first, second), pairs->count);
}

uint32_t transcript_thread(struct transcript *transcript, struct profile_thread thread)
{
    uint32_t process_name = keep(transcript, &thread.process_name);
    uint32_t name = keep(transcript, &thread.name);
    uint64_t key = map_pair(number_pair(&transcript->id_pairs, thread.pid, thread.tid),
                            number_pair(&transcript->name_pairs, process_name, name));
    return vector_intern(&transcript->threads, &transcript->thread_numbers, key,
                         (spend(transcript, ITEM_COST), thread));
}

uint16_t transcript_ending(struct transcript *transcript, const char *reason)
{
    return number_in(transcript, &transcript->reasons, *reason ? reason : "unknown");
}

uint16_t transcript_marked_ending(struct transcript *transcript, const char *name)
{
    static const char start[] = "[broken: ";
    if (strncmp(name, start, strlen(start)) != 0 || name[strlen(name) - 1] != ']')
        return PROFILE_WHOLE;
    AUTO_FREE char *reason = xstrdup(name + strlen(start));
    reason[strlen(reason) - 1] = '\0';
    return transcript_ending(transcript, reason);
}

void transcript_warn(struct transcript *transcript, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    vector_push(&transcript->warnings, transcript_text(transcript, text));
}

struct error *transcript_check(const struct transcript *transcript)
{
    if (transcript->reasons.strings.count > UINT16_MAX)
        return error_new("stacks are broken for more than %d different reasons", UINT16_MAX - 1);
    if (transcript->text_size > largest_text_size)
        return error_new("the names of its frames and threads take more than 2 GiB");
    if (transcript->nodes.count > FORMAT_MAX_ITEMS || transcript->lines.count > FORMAT_MAX_ITEMS ||
        transcript->weights.samples.count > FORMAT_MAX_ITEMS)
        return error_new("it has more than %d samples or frames", FORMAT_MAX_ITEMS);
    return budget_check(&transcript->import->budget);
}

/* The writer numbers each kind of item as the transcript has. */
static void write_tables(const struct transcript *transcript, struct profile_writer *writer)
{
    VECTOR_EACH(binary, &transcript->binaries)
        profile_write_binary(writer, binary);
    VECTOR_EACH(frame, &transcript->frames)
        profile_write_lines(writer, profile_write_frame(writer, frame),
                            &transcript->lines.items[frame->first_line], frame->line_count, 0);
    VECTOR_EACH(node, &transcript->nodes)
        profile_write_node(writer, node->parent, node->frame);
    VECTOR_EACH(thread, &transcript->threads)
        profile_write_thread(writer, thread);
    VECTOR_EACH(reason, &transcript->reasons.strings)
        if (**reason)
            profile_write_ending(writer, ending_from_reason(*reason), *reason);
}

/* Readers leave out a metric that has a negative figure. */
static struct error *check_left_out(struct transcript *transcript)
{
    bool has_any = false;
    VECTOR_EACH(metric, &transcript->weights.metrics) {
        has_any |= !metric->is_left_out;
        if (metric->is_left_out)
            transcript_warn(transcript, "%s is left out, since some of its figures are negative",
                            metric->metric.name);
    }
    if (has_any)
        return NULL;
    return error_advise(error_new("it has negative figures, as a difference of profiles does"),
                        "import each of the two profiles, and use 'backstay diff'");
}

struct error *transcript_write(struct transcript *transcript)
{
    struct import *import = transcript->import;
    TRY(transcript_check(transcript));
    TRY(check_left_out(transcript));
    TRY(profile_writer_open(import->options->profile_path, &transcript->origin, &import->writer));
    write_tables(transcript, import->writer);
    const struct weighed_metric *first = weights_write(&transcript->weights, import->writer);
    if (first->metric.quantity == QUANTITY_CPU_PERIODS)
        import->result->samples = MAX(import->result->samples, first->total);
    if (first->metric.method != METHOD_SAMPLED) {
        import->result->total = first->total;
        import->result->unit = first->metric.unit;
        snprintf(import->result->metric, sizeof import->result->metric, "%s", first->metric.name);
    }
    import->result->lost_samples = transcript->totals.lost_samples;
    VECTOR_EACH(warning, &transcript->warnings)
        import_warn(import, "%s", *warning);
    profile_write_totals(import->writer, &transcript->totals);
    profile_write_end(import->writer, -1);
    return NULL;
}
