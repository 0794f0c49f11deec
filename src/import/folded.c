/* Folded stacks: on each line, frames from the root joined by ";", white space, and a count. */
#include <ctype.h>

#include "import/transcript.h"
#include "profile/format.h"

enum { SHOWN_SIZE = 40 };
enum { STACK_COST = 128, NAME_COST = 64 }; /* in memory, beside what the transcript takes */
static const long double heaviest_total = INT64_MAX;
static const char blanks[] = LINES_BLANKS;

/* Its sample is written once all counts are known. */
struct stack {
    struct profile_sample sample;
    long double count;
};

struct reader {
    struct transcript transcript;
    struct string_pool frames;      /* their names, with tags */
    VECTOR(uint32_t) frame_numbers; /* by name */
    VECTOR(struct stack) stacks;
    long double total;
    size_t paired_count; /* of the lines that end in two numbers */
};

static void reader_deinit(struct reader *reader)
{
    string_pool_deinit(&reader->frames);
    vector_deinit(&reader->frame_numbers);
    transcript_deinit(&reader->transcript);
    vector_deinit(&reader->stacks);
}

static char *last_word(char *text)
{
    char *word = text + strlen(text);
    while (word > text && !strchr(blanks, word[-1]))
        word--;
    return word;
}

static bool parse_count(const char *word, long double *count)
{
    char *end;
    *count = strtold(word, &end);
    return end != word && !*end && !word[strspn(word, "0123456789.eE+-")] && *count >= 0;
}

/* If the name ends in "_[TAG]", takes that off. */
static bool take_tag(char *name, const char *tag)
{
    char mark[16];
    size_t length = strlen(name), size = snprintf(mark, sizeof mark, "_[%s]", tag);
    size_t rest = length - MIN(size, length);
    if (!rest || strcmp(name + rest, mark) != 0)
        return false;
    name[rest] = '\0';
    return true;
}

/* Folded stacks have no files, so all functions of a language share one that is named after it. */
static uint32_t take_binary(struct transcript *transcript, char *name)
{
    for (enum language language = LANGUAGE_NONE + 1; language < LANGUAGES; language++) {
        if (!take_tag(name, language_names[language].tag))
            continue;
        AUTO_FREE char *path = xformat("[%s]", language_names[language].name);
        return transcript_binary(transcript, (struct profile_binary){PROFILE_BINARY_SOURCE, path,
                                                                     "", .language = language});
    }
    return transcript_binary(
        transcript, take_tag(name, "k")
                        ? (struct profile_binary){PROFILE_BINARY_KERNEL, "[kernel]", ""}
                        : (struct profile_binary){PROFILE_BINARY_UNKNOWN, "[unknown]", ""});
}

static uint32_t frame_named(struct reader *reader, char *name)
{
    struct transcript *transcript = &reader->transcript;
    uint32_t number = string_pool_number(&reader->frames, name);
    if (number == reader->frame_numbers.count) {
        budget_spend(&transcript->import->budget, NAME_COST + strlen(name));
        uint32_t binary = take_binary(transcript, name);
        vector_push(
            &reader->frame_numbers,
            transcript_frame(transcript, binary, 0, &(struct profile_line_text){name, ""}, 1));
    }
    return reader->frame_numbers.items[number];
}

/* If the stack starts with "PREFIX...]" and goes on, steps over that frame and gives the "...". */
static char *take_marker(char **stack, const char *prefix)
{
    char *start = *stack, *end = strchr(start, ';');
    if (!end || strncmp(start, prefix, strlen(prefix)) != 0 || end[-1] != ']')
        return NULL;
    end[-1] = '\0';
    *stack = end + 1;
    return start + strlen(prefix);
}

/* The same for "PREFIX12: NAME]". */
static void take_task(char **stack, const char *prefix, uint32_t *id, const char **name)
{
    const char *digits = strncmp(*stack, prefix, strlen(prefix)) ? "" : *stack + strlen(prefix);
    size_t count = strspn(digits, "0123456789");
    if (count && strncmp(digits + count, ": ", 2) == 0 && take_marker(stack, prefix)) {
        *id = strtoul(digits, NULL, 10);
        *name = digits + count + 2;
    }
}

static uint32_t take_thread(struct reader *reader, char **stack)
{
    struct profile_thread thread = {.process_name = "", .name = ""};
    take_task(stack, "[process ", &thread.pid, &thread.process_name);
    take_task(stack, "[thread ", &thread.tid, &thread.name);
    return transcript_thread(&reader->transcript, thread);
}

static struct error *read_stack(struct reader *reader, char *text, struct profile_sample *sample)
{
    struct transcript *transcript = &reader->transcript;
    *sample =
        (struct profile_sample){.node = PROFILE_NO_NODE, .thread = take_thread(reader, &text)};
    const char *reason = take_marker(&text, "[broken: ");
    for (size_t depth = 0; text && !transcript->import->budget.is_overdrawn;) {
        char *name = lines_trimmed(strsep(&text, ";"));
        if (strlen(name) > FORMAT_MAX_TEXT_SIZE)
            return error_new("a name has more than %d bytes", FORMAT_MAX_TEXT_SIZE);
        if (*name && ++depth > TRANSCRIPT_DEEPEST_STACK)
            return error_new("the stack has more than %d frames", TRANSCRIPT_DEEPEST_STACK);
        if (*name)
            sample->node = transcript_node(transcript, sample->node, frame_named(reader, name));
    }
    if (sample->node == PROFILE_NO_NODE) {
        sample->node = transcript_empty_stack(transcript);
        reason = reason ?: "no frames";
    }
    sample->ending = reason ? transcript_ending(transcript, reason) : PROFILE_WHOLE;
    return NULL;
}

static struct error *read_line(struct reader *reader, char *line)
{
    bool is_indented = strspn(line, blanks);
    line = lines_trimmed(line);
    if (!*line || (line[0] == '#' && (!line[1] || isblank((uint8_t)line[1]))))
        return NULL;
    char *word = last_word(line);
    struct stack stack;
    if (!parse_count(word, &stack.count))
        return error_new("it must end in a space and a count, as in 'main;parse 12', not in '%.*s'",
                         SHOWN_SIZE, word);
    /* Some tools write a sample that has no frames so. */
    if (word == line && !is_indented)
        return error_new("it has a count but no stack");
    reader->total += stack.count;
    if (reader->total > heaviest_total)
        return error_new("the counts add up to more than %.0Lf", heaviest_total);
    *word = '\0';
    line = lines_trimmed(line);
    word = last_word(line);
    reader->paired_count += word != line && parse_count(word, &(long double){0});
    TRY(read_stack(reader, line, &stack.sample));
    vector_push(&reader->stacks, stack);
    budget_spend(&reader->transcript.import->budget, STACK_COST);
    return NULL;
}

static struct error *read_lines(struct reader *reader, struct lines *lines)
{
    for (;;) {
        char *line;
        TRY(lines_next(lines, &line));
        if (!line)
            break;
        TRY(error_wrap(read_line(reader, line), "line %zu", lines->number));
        TRY(transcript_check(&reader->transcript));
    }
    if (!reader->stacks.count)
        return error_new("it has no stacks");
    if (reader->stacks.count > 1 && reader->paired_count == reader->stacks.count)
        return error_advise(
            error_new("every line ends in two counts, as in a differential flame graph"),
            "import each of the two profiles, and use 'backstay diff'");
    return NULL;
}

static uint64_t rounded(long double count)
{
    uint64_t whole = count;
    return whole + (count - whole >= 0.5L);
}

/* Weights are whole, so counts are scaled up until rounding erases at most 1% of their sum. */
static long double choose_scale(const struct reader *reader)
{
    for (long double scale = 1;; scale *= 1000) {
        long double erased = 0;
        VECTOR_EACH(stack, &reader->stacks)
            erased += rounded(stack->count * scale) ? 0 : stack->count;
        if (erased <= reader->total / 100 || scale >= 1e18L)
            return scale;
    }
}

static struct error *weigh_samples(struct reader *reader)
{
    struct transcript *transcript = &reader->transcript;
    struct profile_metric metric = metric_samples;
    metric.times = TIMES_NONE;
    weights_add_metric(&transcript->weights, metric);
    long double scale = choose_scale(reader);
    size_t fraction_count = 0;
    VECTOR_EACH(stack, &reader->stacks) {
        stack->sample.weight = rounded(stack->count * scale);
        fraction_count += stack->sample.weight != stack->count;
        TRY(weights_add(&transcript->weights, stack->sample));
    }
    if (scale > 1)
        transcript_warn(transcript, "the counts were fractions, and were multiplied by %.0Lf",
                        scale);
    else if (fraction_count)
        transcript_warn(transcript, "counts rounded to whole numbers: %zu", fraction_count);
    return NULL;
}

struct error *import_folded(struct import *import, struct lines *lines)
{
    AUTO(reader_deinit) struct reader reader = {0};
    transcript_init(&reader.transcript, import, "folded");
    TRY(read_lines(&reader, lines));
    TRY(weigh_samples(&reader));
    return transcript_write(&reader.transcript);
}
