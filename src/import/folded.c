/* Folded stacks: on each line, frames from the root joined by ";", white space, and a count. */
#include <ctype.h>

#include "import/formats.h"
#include "import/lines.h"
#include "profile/format.h"

enum { DEEPEST_STACK = 1 << 20, SHOWN_SIZE = 40 };
enum { STACK_COST = 256, TEXT_COST = 256 }; /* in memory, here or when the profile is read */
static const long double heaviest_total = INT64_MAX;
static const char blanks[] = " \t\f\v";

/* Its sample is written once all counts are known. */
struct stack {
    struct profile_sample sample;
    long double count;
};

struct reader {
    struct import *import;
    struct profile_writer *writer;
    struct string_pool frames, threads; /* numbered as in the profile */
    uint32_t binaries[2];               /* of the program and of the kernel */
    struct map sources;                 /* a binary for each language that was met */
    uint16_t last_ending;
    VECTOR(struct stack) stacks;
    long double total;
    size_t paired_count; /* of the lines that end in two numbers */
};

static void reader_deinit(struct reader *reader)
{
    string_pool_deinit(&reader->frames);
    string_pool_deinit(&reader->threads);
    map_deinit(&reader->sources);
    vector_deinit(&reader->stacks);
}

static char *trimmed(char *text)
{
    text += strspn(text, blanks);
    char *end = text + strlen(text);
    while (end > text && strchr(blanks, end[-1]))
        end--;
    *end = '\0';
    return text;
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

/* The writer keeps a copy too. */
static void pay_for_text(struct reader *reader, const char *text)
{
    budget_spend(&reader->import->budget, TEXT_COST + 2 * strlen(text));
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
static uint32_t take_binary(struct reader *reader, char *name)
{
    for (enum language language = LANGUAGE_NONE + 1; language < LANGUAGES; language++) {
        if (!take_tag(name, language_names[language].tag))
            continue;
        AUTO_FREE char *path = xformat("[%s]", language_names[language].name);
        struct profile_binary source = {PROFILE_BINARY_SOURCE, path, "", .language = language};
        if (map_get(&reader->sources, language) == MAP_ABSENT)
            map_set(&reader->sources, language, profile_write_binary(reader->writer, &source));
        return map_get(&reader->sources, language);
    }
    return reader->binaries[take_tag(name, "k")];
}

static uint32_t frame_named(struct reader *reader, char *name)
{
    size_t fresh = reader->frames.strings.count;
    uint32_t frame = string_pool_number(&reader->frames, name);
    if (frame != fresh)
        return frame;
    pay_for_text(reader, name);
    profile_write_frame(reader->writer,
                        &(struct profile_frame){.binary = take_binary(reader, name)});
    profile_write_lines(reader->writer, frame, &(struct profile_line_text){name, ""}, 1, 0);
    return frame;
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
    AUTO_FREE char *key =
        xformat("%u;%u;%s;%s", thread.pid, thread.tid, thread.process_name, thread.name);
    size_t fresh = reader->threads.strings.count;
    uint32_t number = string_pool_number(&reader->threads, key);
    if (number != fresh)
        return number;
    pay_for_text(reader, key);
    return profile_write_thread(reader->writer, &thread);
}

static struct error *mark_broken(struct reader *reader, struct profile_sample *sample,
                                 const char *reason)
{
    sample->ending = profile_write_ending(reader->writer, ending_from_reason(reason), reason);
    if (sample->ending == UINT16_MAX)
        return error_new("stacks are broken for more than %d different reasons", UINT16_MAX - 1);
    if (sample->ending > reader->last_ending)
        pay_for_text(reader, reason);
    reader->last_ending = MAX(reader->last_ending, sample->ending);
    return NULL;
}

static struct error *read_stack(struct reader *reader, char *text, struct profile_sample *sample)
{
    *sample =
        (struct profile_sample){.node = PROFILE_NO_NODE, .thread = take_thread(reader, &text)};
    const char *reason = take_marker(&text, "[broken: ");
    for (size_t depth = 0; text && !reader->import->budget.is_overdrawn;) {
        char *name = trimmed(strsep(&text, ";"));
        if (strlen(name) > FORMAT_MAX_TEXT_SIZE)
            return error_new("a name has more than %d bytes", FORMAT_MAX_TEXT_SIZE);
        if (*name && ++depth > DEEPEST_STACK)
            return error_new("the stack has more than %d frames", DEEPEST_STACK);
        if (*name)
            sample->node =
                profile_write_node(reader->writer, sample->node, frame_named(reader, name));
    }
    if (sample->node == PROFILE_NO_NODE) {
        sample->node = profile_write_node(reader->writer, PROFILE_NO_NODE,
                                          frame_named(reader, (char[]){"[unknown]"}));
        reason = reason ?: "no frames";
    }
    return reason ? mark_broken(reader, sample, *reason ? reason : "unknown") : NULL;
}

static struct error *read_line(struct reader *reader, char *line)
{
    bool is_indented = strspn(line, blanks);
    line = trimmed(line);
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
    line = trimmed(line);
    word = last_word(line);
    reader->paired_count += word != line && parse_count(word, &(long double){0});
    TRY(read_stack(reader, line, &stack.sample));
    vector_push(&reader->stacks, stack);
    budget_spend(&reader->import->budget, STACK_COST);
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
        TRY(budget_check(&reader->import->budget));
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

static void write_samples(struct reader *reader)
{
    struct import_result *result = reader->import->result;
    long double scale = choose_scale(reader);
    size_t fraction_count = 0;
    VECTOR_EACH(stack, &reader->stacks) {
        stack->sample.weight = rounded(stack->count * scale);
        fraction_count += stack->sample.weight != stack->count;
        result->samples += stack->sample.weight;
        result->whole_samples += stack->sample.ending ? 0 : stack->sample.weight;
        if (stack->sample.weight)
            profile_write_sample(reader->writer, &stack->sample);
    }
    if (scale > 1)
        import_warn(reader->import, "the counts were fractions, and were multiplied by %.0Lf",
                    scale);
    else if (fraction_count)
        import_warn(reader->import, "counts rounded to whole numbers: %zu", fraction_count);
}

struct error *import_folded(struct import *import)
{
    AUTO(lines_deinit) struct lines lines;
    TRY(lines_open(&lines, &import->input, &import->budget));
    struct profile_origin origin = {import->input.name, "", "folded", .hides_breaks = true,
                                    .command_is_path = true};
    TRY(profile_writer_open(import->options->profile_path, &origin, &import->writer));
    AUTO(reader_deinit) struct reader reader = {import, import->writer};
    struct profile_metric metric = metric_samples;
    metric.times = TIMES_NONE;
    profile_write_metric(reader.writer, &metric);
    reader.binaries[false] = profile_write_binary(
        reader.writer, &(struct profile_binary){PROFILE_BINARY_UNKNOWN, "[unknown]", ""});
    reader.binaries[true] = profile_write_binary(
        reader.writer, &(struct profile_binary){PROFILE_BINARY_KERNEL, "[kernel]", ""});
    TRY(read_lines(&reader, &lines));
    write_samples(&reader);
    profile_write_end(reader.writer, -1);
    return NULL;
}
