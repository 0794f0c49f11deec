#include "repair/baseline.h"

#include <ctype.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/output.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LARGEST_FILE = 256 << 20 };

/* Printable, with single spaces between its words and none around them. A # that would start a
 * comment is changed. */
static char *clean(const char *text, size_t length)
{
    AUTO_FREE char *part = memory_check(strndup(text, length));
    char *words = text_printable(part), *out = words;
    for (const char *in = words + strspn(words, " "); *in; in++) {
        if (*in == '#' && (out == words || out[-1] == ' '))
            *out++ = '_';
        else if (*in != ' ' || (in[1] && in[1] != ' '))
            *out++ = *in;
    }
    *out = '\0';
    return words;
}

/* Without folders, and without the version of a shared library. */
static char *clean_file(const char *text, size_t length)
{
    AUTO_FREE char *path = clean(text, length);
    char *member = *path && path[strlen(path) - 1] == ')' ? strrchr(path, '(') : NULL;
    if (member) {
        *member++ = '\0';
        return xformat("%s(%s", text_base_name(path), text_base_name(member));
    }
    char *name = xstrdup(text_base_name(path)), *suffix = strstr(name, ".so.");
    if (suffix && !suffix[strspn(suffix, ".so0123456789")])
        suffix[strlen(".so")] = '\0';
    return name;
}

static struct baseline_entry *intern(struct baseline *baseline, const char *file,
                                     size_t file_length, unsigned kind, const char *function)
{
    AUTO_FREE char *clean_name = clean_file(file, file_length);
    AUTO_FREE char *clean_function = clean(function, strlen(function));
    AUTO_FREE char *line = xformat("%s: %s: %s", clean_name, check_kind_name(kind), clean_function);
    uint32_t number = string_pool_number(&baseline->lines, line);
    if (number == baseline->entries.count)
        vector_push(&baseline->entries, (struct baseline_entry){0});
    return &baseline->entries.items[number];
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\f\v");
}

/* Names may have colons too, so the kind is what splits a line. Returns the colon before it. */
static const char *find_kind(const char *line, unsigned *kind, const char **function)
{
    for (const char *colon = line; (colon = strchr(colon, ':')); colon++) {
        const char *word = skip_spaces(colon + 1), *name;
        for (*kind = 0; (name = check_kind_name(*kind)); ++*kind) {
            if (strncasecmp(word, name, strlen(name)) != 0)
                continue;
            const char *after = skip_spaces(word + strlen(name));
            if (*after == ':') {
                *function = skip_spaces(after + 1);
                return colon;
            }
        }
    }
    return NULL;
}

static bool read_line(struct baseline *baseline, char *text, size_t line_number)
{
    for (char *at = text; *at; at++) {
        if (*at == '#' && (at == text || isspace((unsigned char)at[-1]))) {
            *at = '\0';
            break;
        }
    }
    const char *line = skip_spaces(text), *function;
    unsigned kind;
    const char *colon = find_kind(line, &kind, &function);
    if (!colon || colon == line || !*function)
        return !*line;
    intern(baseline, line, colon - line, kind, function)->line_number = line_number;
    return true;
}

static struct error *read_text(const char *path, struct buffer *text)
{
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    char block[BUFSIZ];
    for (size_t size; stream && (size = fread(block, 1, sizeof block, stream));) {
        if (memchr(block, '\0', size))
            return error_new("cannot read %s: it is not text in UTF-8", path);
        if (text->size + size > LARGEST_FILE)
            return error_new("cannot read %s: it is over the limit of 256 MiB", path);
        buffer_bytes(text, block, size);
    }
    return stream && !ferror(stream) ? NULL : error_from_errno("cannot read %s", path);
}

struct error *baseline_read(struct baseline *baseline, const char *path)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    TRY(read_text(path, &text));
    *buffer_extend(&text, 1) = '\0';
    char *line = (char *)text.bytes;
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    for (size_t number = 1; *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != '\0') + (*end == '\r' && end[1] == '\n');
        *end = '\0';
        if (!read_line(baseline, line, number))
            return error_new("%s:%zu: expected FILE: KIND: FUNCTION, where KIND is missing, "
                             "wrong-cfa, wrong-return-address or wrong-register",
                             path, number);
        line = next;
    }
    return NULL;
}

/* Members count as their archive, so that the entries of one that is gone are stale. */
static uint32_t file_number(struct baseline *baseline, const char *clean_name, size_t length)
{
    AUTO_FREE char *name = xformat("%.*s", (int)MIN(length, strcspn(clean_name, "(")), clean_name);
    return string_pool_number(&baseline->checked_files, name);
}

void baseline_note_file(struct baseline *baseline, const char *file)
{
    AUTO_FREE char *name = clean_file(file, strlen(file));
    file_number(baseline, name, strlen(name));
    baseline->checked_count = baseline->checked_files.strings.count;
}

bool baseline_note_finding(struct baseline *baseline, const char *file,
                           const struct diagnostic *finding)
{
    struct baseline_entry *entry =
        intern(baseline, file, strlen(file), finding->kind, finding->identity);
    entry->has_occurred = true;
    return entry->line_number;
}

bool baseline_is_stale(struct baseline *baseline, size_t index)
{
    const char *line = baseline->lines.strings.items[index], *function;
    unsigned kind;
    return !baseline->entries.items[index].has_occurred &&
           file_number(baseline, line, find_kind(line, &kind, &function) - line) <
               baseline->checked_count;
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Someone who leaves out the name of the list must not lose the first binary. */
static struct error *require_replaceable(const char *path)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    return error_wrap(read_text(path, &text), "will not replace %s", path);
}

struct error *baseline_write(const struct baseline *baseline, const char *path)
{
    TRY(require_replaceable(path));
    AUTO_VECTOR(const char *) lines = {0};
    for (size_t i = 0; i < baseline->entries.count; i++)
        if (baseline->entries.items[i].has_occurred)
            vector_push(&lines, baseline->lines.strings.items[i]);
    vector_sort(&lines, compare_lines);
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, path, 0666));
    fputs(
        "# Known findings, for 'backstay cfi check --known'. Each line is FILE: KIND: FUNCTION.\n",
        output.stream);
    VECTOR_EACH(line, &lines)
        fprintf(output.stream, "%s\n", *line);
    return output_commit(&output);
}

void baseline_deinit(struct baseline *baseline)
{
    string_pool_deinit(&baseline->lines);
    string_pool_deinit(&baseline->checked_files);
    vector_deinit(&baseline->entries);
}
