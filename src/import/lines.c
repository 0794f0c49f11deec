#include "import/lines.h"

#include <errno.h>
#include <inttypes.h>

enum { LARGEST_TEXT_GIB = 64, LONGEST_LINE = 128 << 20 };
enum { SNIFFED_SIZE = 4096, BLOCK_SIZE = 64 << 10 };

static char *past_mark(char *text)
{
    static const char byte_order_mark[] = "\uFEFF";
    bool has_mark = strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0;
    return has_mark ? text + strlen(byte_order_mark) : text;
}

static struct error *check_size(uint64_t size)
{
    return size > (uint64_t)LARGEST_TEXT_GIB << 30
               ? error_new("it is larger than %d GiB", LARGEST_TEXT_GIB)
               : NULL;
}

/* Leaves a character that is not all there in the block, unless that is the last. */
static struct error *append_utf16(struct lines *lines, struct cursor *block)
{
    size_t size = cursor_left(block), left = size, room = size / 2 * 3;
    char *from = (char *)block->at, *to = (char *)buffer_extend(&lines->text, room);
    bool has_failed = iconv(lines->converter, &from, &left, &to, &room) == (size_t)-1;
    lines->text.size -= room;
    if (has_failed && (errno != EINVAL || size < BLOCK_SIZE))
        return error_new("its UTF-16 is invalid at byte %" PRIu64,
                         lines->input->offset + size - left);
    block->end -= left;
    return NULL;
}

/* Drops the used text, and appends a block. */
static struct error *read_more(struct lines *lines)
{
    struct buffer *text = &lines->text;
    size_t capacity = text->capacity;
    text->size -= lines->used;
    if (lines->used)
        memmove(text->bytes, text->bytes + lines->used, text->size);
    lines->used = 0;
    struct cursor block;
    TRY(input_file_peek(lines->input, BLOCK_SIZE, &block));
    lines->is_drained = !cursor_left(&block);
    if (lines->is_utf16)
        TRY(append_utf16(lines, &block));
    else
        buffer_bytes(text, block.at, cursor_left(&block));
    buffer_string(text, "");
    text->size--;
    TRY(input_file_skip(lines->input, cursor_left(&block)));
    TRY(check_size(lines->input->offset));
    budget_spend(lines->budget, text->capacity - capacity);
    return budget_check(lines->budget);
}

struct error *lines_open(struct lines *lines, struct input_file *input, struct budget *budget)
{
    *lines = (struct lines){.input = input, .budget = budget};
    struct cursor start;
    TRY(input_file_peek(input, SNIFFED_SIZE, &start));
    uint16_t mark = cursor_u16(&(struct cursor){start.at, start.end});
    if (mark == 0xfeff || mark == 0xfffe) {
        lines->converter = iconv_open("UTF-8", "UTF-16");
        if (lines->converter == (iconv_t)-1)
            return error_from_errno("cannot convert from UTF-16");
        lines->is_utf16 = true;
    } else if (memchr(start.at, 0, cursor_left(&start))) {
        return error_new("it is neither a perf.data, nor in pprof's format, nor text (UTF-16 needs "
                         "a byte-order mark)");
    }
    struct stat status;
    TRY(check_size(fstat(input->fd, &status) == 0 ? status.st_size : 0));
    return read_more(lines);
}

void lines_deinit(struct lines *lines)
{
    if (lines->is_utf16)
        iconv_close(lines->converter);
    buffer_deinit(&lines->text);
}

static char *rest_of(const struct lines *lines)
{
    return (char *)lines->text.bytes + lines->used;
}

/* Returns and the line feed after them are one line's end. Without it, each ends a line. */
static struct error *pass_returns(struct lines *lines)
{
    size_t count = 0;
    for (;;) {
        size_t more = strspn(rest_of(lines), "\r");
        count += more;
        lines->used += more;
        if (lines->used < lines->text.size || lines->is_drained)
            break;
        TRY(read_more(lines));
    }
    if (*rest_of(lines) == '\n')
        lines->used++;
    else
        lines->number += count;
    return NULL;
}

/* Reads on until the next line is all there. */
static struct error *measure_line(struct lines *lines, size_t *length)
{
    for (*length = 0;;) {
        *length += strcspn(rest_of(lines) + *length, "\r\n");
        if (*length > LONGEST_LINE)
            return error_new("line %zu: it is longer than %d MiB", lines->number,
                             LONGEST_LINE >> 20);
        if (lines->used + *length < lines->text.size || lines->is_drained)
            return NULL;
        TRY(read_more(lines));
    }
}

struct error *lines_next(struct lines *lines, char **line)
{
    if (lines->ending == '\r')
        TRY(pass_returns(lines));
    lines->number++;
    size_t length;
    TRY(measure_line(lines, &length));
    char *start = rest_of(lines);
    lines->ending = start[length];
    if (!lines->ending && lines->used + length < lines->text.size)
        return error_new("line %zu: it has a zero byte, so this is not text", lines->number);
    start[length] = '\0';
    lines->used += length + (lines->ending != '\0');
    /* Any line may have a mark, where files that each had one were joined. */
    *line = length || lines->ending ? past_mark(start) : NULL;
    return NULL;
}

const char *lines_ahead(const struct lines *lines)
{
    return past_mark(rest_of(lines));
}

char *lines_trimmed(char *text)
{
    text += strspn(text, LINES_BLANKS);
    char *end = text + strlen(text);
    while (end > text && strchr(LINES_BLANKS, end[-1]))
        end--;
    *end = '\0';
    return text;
}
