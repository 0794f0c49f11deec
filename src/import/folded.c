/* Folded stacks: on each line, frames from the root joined by ";", white space, and a count. */
#include <ctype.h>
#include <iconv.h>
#include <inttypes.h>

#include "import/formats.h"
#include "profile/format.h"

enum { LARGEST_FILE = 1 << 30, DEEPEST_STACK = 1 << 20, SNIFFED_SIZE = 4096, SHOWN_SIZE = 40 };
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
    VECTOR(struct stack) stacks;
    long double total;
    size_t paired_count; /* of the lines that end in two numbers */
};

static void reader_deinit(struct reader *reader)
{
    string_pool_deinit(&reader->frames);
    string_pool_deinit(&reader->threads);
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

static uint32_t frame_named(struct reader *reader, char *name)
{
    static const char mark[] = "_[k]";
    size_t fresh = reader->frames.strings.count, length = strlen(name);
    uint32_t frame = string_pool_number(&reader->frames, name);
    if (frame != fresh)
        return frame;
    bool is_kernel = length > strlen(mark) && strcmp(name + length - strlen(mark), mark) == 0;
    if (is_kernel)
        name[length - strlen(mark)] = '\0';
    profile_write_frame(reader->writer,
                        &(struct profile_frame){.binary = reader->binaries[is_kernel]});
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
    return number == fresh ? profile_write_thread(reader->writer, &thread) : number;
}

static struct error *read_stack(struct reader *reader, char *text, struct profile_sample *sample)
{
    *sample =
        (struct profile_sample){.node = PROFILE_NO_NODE, .thread = take_thread(reader, &text)};
    const char *reason = take_marker(&text, "[broken: ");
    for (size_t depth = 0; text;) {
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
    if (reason)
        sample->ending = profile_write_ending(reader->writer, *reason ? reason : "unknown");
    if (sample->ending == UINT16_MAX)
        return error_new("stacks are broken for more than %d different reasons", UINT16_MAX - 1);
    return NULL;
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
    return NULL;
}

/* Lines end as on any system. The text must be terminated. */
static struct error *read_lines(struct reader *reader, char *text, size_t size)
{
    const char *last = text + size;
    for (size_t number = 1; text < last; number++) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        if (!*end && end != last)
            return error_new("line %zu: it has a zero byte, so this is not text", number);
        size_t returns = strspn(end, "\r");
        text = end + (end[returns] == '\n' ? returns + 1 : 1);
        *end = '\0';
        /* Also where files that each had one were joined. */
        line += strncmp(line, "\uFEFF", 3) == 0 ? 3 : 0;
        TRY(error_wrap(read_line(reader, line), "line %zu", number));
        /* Each of many lone returns would otherwise look ahead at all the others. */
        for (; text < last && *text == '\r' && end + returns > text; text++)
            number++;
    }
    if (!reader->stacks.count)
        return error_new("it has no stacks");
    if (reader->stacks.count > 1 && reader->paired_count == reader->stacks.count)
        return error_new("every line ends in two counts, as in a differential flame graph; import "
                         "each of the two profiles, and use 'backstay diff'");
    return NULL;
}

static uint64_t rounded(long double count)
{
    uint64_t whole = count;
    return whole + (count - whole >= 0.5L);
}

/* Counts are whole. Where rounding would erase more than 1% of the weight, they are scaled first.
 */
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

static struct error *convert_utf16(struct cursor bytes, struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return error_from_errno("cannot convert from UTF-16");
    size_t left = cursor_left(&bytes), room = left / 2 * 3;
    char *from = (char *)bytes.at, *to = (char *)buffer_extend(text, room);
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    text->size -= room;
    return left ? error_new("its UTF-16 is invalid at byte %zu", cursor_left(&bytes) - left) : NULL;
}

static struct error *read_text(struct intake *intake, struct buffer *text)
{
    struct cursor bytes;
    TRY(intake_peek(intake, SNIFFED_SIZE, &bytes));
    uint16_t mark = cursor_u16(&(struct cursor){bytes.at, bytes.end});
    bool is_utf16 = mark == 0xfeff || mark == 0xfffe;
    if (!is_utf16 && memchr(bytes.at, 0, cursor_left(&bytes)))
        return error_new("it is neither a perf.data nor text (UTF-16 needs a byte-order mark)");
    struct stat status;
    bool is_too_large = fstat(intake->fd, &status) == 0 && status.st_size > LARGEST_FILE;
    if (!is_too_large)
        TRY(intake_peek(intake, LARGEST_FILE + 1, &bytes));
    if (is_too_large || cursor_left(&bytes) > LARGEST_FILE)
        return error_new("folded stacks may take at most %d MiB", LARGEST_FILE >> 20);
    if (is_utf16)
        return convert_utf16(bytes, text);
    *text = intake->ahead;
    intake->ahead = (struct buffer){0};
    return NULL;
}

struct error *import_folded(struct import *import)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    TRY(read_text(&import->intake, &text));
    buffer_string(&text, "");
    struct profile_origin origin = {import->intake.name, "", PROFILE_SAMPLER_FOLDED};
    TRY(profile_writer_open(import->options->profile_path, &origin, &import->writer));
    AUTO(reader_deinit) struct reader reader = {import, import->writer};
    profile_write_metric(reader.writer, &(struct profile_metric){"samples", "count"});
    reader.binaries[false] = profile_write_binary(
        reader.writer, &(struct profile_binary){PROFILE_BINARY_UNKNOWN, "[unknown]", ""});
    reader.binaries[true] = profile_write_binary(
        reader.writer, &(struct profile_binary){PROFILE_BINARY_KERNEL, "[kernel]", ""});
    TRY(read_lines(&reader, (char *)text.bytes, text.size - 1));
    write_samples(&reader);
    profile_write_end(reader.writer, -1);
    return NULL;
}
