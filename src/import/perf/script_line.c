#include "import/perf/script_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "import/lines.h"

/* perf aligns these to the right, in so many columns or more. */
enum { ADDRESS_WIDTH = 16, PERIOD_WIDTH = 10 };
enum { SOURCE_INDENT = 2, MOST_HEADING_WORDS = 24 };

static const char blanks[] = " \t", digits[] = "0123456789";

struct word {
    const char *start;
    size_t length;
    size_t gap; /* the blanks before it */
};

static struct word word_at(const char *text)
{
    size_t gap = strspn(text, blanks);
    return (struct word){text + gap, strcspn(text + gap, blanks), gap};
}

static const char *end_of(struct word word)
{
    return word.start + word.length;
}

static struct word next(struct word word)
{
    return word_at(end_of(word));
}

static bool is_as_wide(struct word word, size_t width)
{
    return word.gap + word.length >= width;
}

static bool consists_of(struct word word, const char *characters)
{
    return word.length && strspn(word.start, characters) == word.length;
}

static bool is_hexadecimal(struct word word)
{
    return word.length <= ADDRESS_WIDTH && consists_of(word, "0123456789abcdef");
}

static bool is_time(struct word word)
{
    if (!word.length || end_of(word)[-1] != ':')
        return false;
    size_t whole = strspn(word.start, digits);
    return whole && word.start[whole] == '.' && word.length > whole + 2 &&
           strspn(word.start + whole + 1, digits) == word.length - whole - 2;
}

static bool is_event(struct word word)
{
    return word.length > 1 && end_of(word)[-1] == ':';
}

static bool is_cpu(struct word word)
{
    return word.length > 2 && *word.start == '[' && end_of(word)[-1] == ']' &&
           strspn(word.start + 1, "0123456789-") == word.length - 2;
}

/* "TID" or "PID/TID". One that is not known is -1. */
static bool is_id(struct word word)
{
    return consists_of(word, "0123456789/-") && isdigit((uint8_t)end_of(word)[-1]);
}

static bool is_period(struct word word)
{
    return consists_of(word, digits) && !is_as_wide(word, ADDRESS_WIDTH + 1);
}

static bool ends_with(const char *text, char last)
{
    const char *found = strrchr(text, last);
    return found && !word_at(found + 1).length;
}

/* The last word from this one on that is aligned as an address is; an earlier one is the address of
 * data. A tracepoint's text may have hexadecimal words too, but neither pads them nor names a file.
 */
static struct word find_address(struct word word, bool is_first_field)
{
    struct word found = {0};
    bool names_file = ends_with(word.start, ')');
    for (; word.length; word = next(word), is_first_field = false)
        if (is_as_wide(word, ADDRESS_WIDTH + 1) && is_hexadecimal(word) &&
            (word.gap > 1 || is_first_field || names_file))
            found = word;
    return found;
}

bool script_line_has_time(const char *line)
{
    struct word word = word_at(line);
    for (size_t i = 0; i < MOST_HEADING_WORDS && word.length; i++, word = next(word))
        if (is_time(word))
            return true;
    return false;
}

bool script_line_is_frame(const char *line, bool is_in_chain)
{
    struct word first = word_at(line), second = next(first);
    if (!is_hexadecimal(first))
        return false;
    if (*line == '\t')
        return true;
    /* A thread's name may be a hexadecimal word too, as "dd" and "cc1" are. */
    if (script_line_has_time(line) || find_address(second, false).length)
        return false;
    if (ends_with(line, ')'))
        return true;
    if (is_id(second) || is_cpu(second) || is_event(second))
        return false;
    return is_in_chain || is_as_wide(first, ADDRESS_WIDTH);
}

bool script_line_is_indented_for_chain(const char *line)
{
    return *line == '\t' || is_as_wide(word_at(line), ADDRESS_WIDTH + 4);
}

static bool take_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), size = strlen(suffix);
    if (length < size || strcmp(text + length - size, suffix) != 0)
        return false;
    text[length - size] = '\0';
    return true;
}

/* The colon of "FILE:LINE", which a remark in parentheses may follow; or NULL. */
static char *colon_of_line(const char *source)
{
    char *colon = strrchr(source, ':');
    size_t count = colon ? strspn(colon + 1, digits) : 0;
    if (!count)
        return NULL;
    struct word rest = word_at(colon + 1 + count);
    bool is_remark = !strncmp(rest.start, "(inlined", strlen("(inlined")) ||
                     !strncmp(rest.start, "(discriminator", strlen("(discriminator"));
    return !rest.length || is_remark ? colon : NULL;
}

bool script_line_is_source(const char *line)
{
    struct word first = word_at(line), second = next(first);
    if (*line == '\t' || script_line_has_time(line))
        return false;
    if (is_hexadecimal(first))
        return first.gap == SOURCE_INDENT && colon_of_line(line);
    /* Without a line, perf gives "FILE[ADDRESS]" or "SYMBOL+OFFSET". */
    bool is_one_word = !second.length || *second.start == '(';
    return colon_of_line(line) ||
           (is_one_word && (first.gap == SOURCE_INDENT || ends_with(line, ']')));
}

static uint64_t nanoseconds_of(struct word time)
{
    char *at;
    uint64_t ns = strtoull(time.start, &at, 10) * SECOND;
    for (uint64_t unit = SECOND / 10; isdigit((uint8_t) * ++at); unit /= 10)
        ns += (*at - '0') * unit;
    return ns;
}

/* The words of a heading before its time, its event or its address. */
struct front {
    struct word words[MOST_HEADING_WORDS];
    size_t count;
};

/* Returns the word that ends the front. A colon also ends some names, as in "sshd: user". */
static struct word read_front(struct front *front, const char *line)
{
    bool has_time = script_line_has_time(line);
    struct word word = word_at(line), lone_event = {0};
    size_t before_lone_event = 0;
    for (front->count = 0; word.length && front->count < MOST_HEADING_WORDS; word = next(word)) {
        struct word last = front->count ? front->words[front->count - 1] : (struct word){""};
        if (has_time ? is_time(word) : is_event(word) && (is_id(last) || is_cpu(last)))
            return word;
        if (!has_time && front->count && is_hexadecimal(word) &&
            is_as_wide(word, ADDRESS_WIDTH + 1))
            break;
        if (is_event(word)) {
            lone_event = word;
            before_lone_event = front->count;
        } else if (is_id(word)) {
            lone_event.length = 0;
        }
        front->words[front->count++] = word;
    }
    front->count = lone_event.length ? before_lone_event : front->count;
    return lone_event.length ? lone_event : word;
}

static bool drop_last_if(struct front *front, bool (*matches)(struct word))
{
    bool drops = front->count && matches(front->words[front->count - 1]);
    front->count -= drops;
    return drops;
}

static bool is_padded_period(struct word word)
{
    return is_period(word) && is_as_wide(word, PERIOD_WIDTH);
}

/* Where the sample was taken, as "U" or "K"; or the time of day, which is two words. */
static bool is_other_field(struct word word)
{
    return (word.length <= 2 && consists_of(word, "KUHGgMESp")) ||
           (word.length >= strlen("2000-01-01") && consists_of(word, "0123456789-:.") &&
            strcspn(word.start, "-:") < word.length);
}

static void split_front(struct script_heading *heading, struct front *front, char *line)
{
    if (!heading->has_time && drop_last_if(front, is_padded_period)) {
        heading->period = strtoull(front->words[front->count].start, NULL, 10);
        heading->has_period = true;
    }
    while (front->count > 1 && drop_last_if(front, is_other_field))
        continue;
    drop_last_if(front, is_cpu);
    heading->has_id = drop_last_if(front, is_id);
    if (heading->has_id) {
        char *rest;
        long long first = strtoll(front->words[front->count].start, &rest, 10);
        long long second = *rest == '/' ? strtoll(rest + 1, NULL, 10) : first;
        heading->pid = *rest == '/' ? MAX(first, 0) : 0;
        heading->tid = MAX(second, 0);
    }
    if (front->count) {
        heading->comm = front->words[0].start;
        line[end_of(front->words[front->count - 1]) - line] = '\0';
    }
}

/* A sampled branch is "FROM => TO". */
static void drop_branch_target(char *line)
{
    char *arrow = strstr(line, " => ");
    struct word target = word_at(arrow ? arrow + strlen(" =>") : "");
    if (arrow && is_hexadecimal(target) && is_as_wide(target, ADDRESS_WIDTH))
        *arrow = '\0';
}

struct script_heading script_line_split_heading(char *line)
{
    struct script_heading heading = {"", ""};
    struct front front;
    drop_branch_target(line);
    struct word word = read_front(&front, line), event = {0};
    if (is_time(word)) {
        heading.time_ns = nanoseconds_of(word);
        heading.has_time = true;
        word = next(word);
        heading.has_period = consists_of(word, digits) && (is_period(word) || is_event(next(word)));
        heading.period = heading.has_period ? strtoull(word.start, NULL, 10) : 0;
        word = heading.has_period ? next(word) : word;
    }
    if (is_event(word)) {
        event = word;
        word = next(word);
    }
    struct word address = find_address(word, true);
    if (!address.length && is_hexadecimal(word) && ends_with(word.start, ')'))
        address = word;
    heading.frame = address.length ? line + (address.start - line) : NULL;
    if (event.length) {
        heading.event = event.start;
        line[end_of(event) - 1 - line] = '\0';
    }
    split_front(&heading, &front, line);
    return heading;
}

/* The parenthesis before a frame's file, or NULL. Symbols may have parentheses, paths may end in
 * " (deleted)", and further fields may follow. */
static char *find_path(char *text)
{
    char *path = NULL, *word = NULL;
    for (char *at = text; (at = strstr(at, " (")); at++) {
        path = at[2] == '/' || at[2] == '[' ? at + 1 : path;
        word = at + 1;
    }
    if (word && !path && !strcmp(word + 1 + strcspn(word + 1, " ,()"), ")"))
        return word;
    return word && !strcmp(word, "(inlined)") ? word : path;
}

static void drop_offset(char *text)
{
    char *plus = strrchr(text, '+');
    if (plus && !strncmp(plus, "+0x", strlen("+0x")) && is_hexadecimal(word_at(plus + 3)))
        *plus = '\0';
}

static void split_source(struct script_frame *frame, char *source)
{
    source = lines_trimmed(source);
    frame->is_inlined |= take_suffix(source, "(inlined)");
    char *colon = colon_of_line(source);
    if (!colon || *source == '?' || colon == source)
        return;
    *colon = '\0';
    frame->file = source;
    frame->line = strtoul(colon + 1, NULL, 10);
}

struct script_frame script_line_split_frame(char *line, char *source)
{
    struct script_frame frame = {.path = "", .file = ""};
    frame.address = strtoull(lines_trimmed(line), &frame.symbol, 16);
    char *path = find_path(frame.symbol);
    if (path) {
        *path++ = '\0';
        *(strrchr(path, ')') ?: strchr(path, '\0')) = '\0';
        drop_offset(path);
        take_suffix(path, " (deleted)");
        frame.is_inlined = !strcmp(path, "inlined");
        bool is_unknown = !strcmp(path, "[unknown]") || !strcmp(path, "unknown");
        frame.path = frame.is_inlined || is_unknown ? "" : path;
    }
    frame.symbol = lines_trimmed(frame.symbol);
    drop_offset(frame.symbol);
    if (!strcmp(frame.symbol, "[unknown]"))
        *frame.symbol = '\0';
    split_source(&frame, source);
    return frame;
}
