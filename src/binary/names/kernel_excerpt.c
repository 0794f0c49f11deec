#include "binary/names/kernel_excerpt.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Whole lines, each of which ends in a line break. */
struct lines {
    const char *start, *end;
};

static const char *start_of_line(struct lines lines, const char *inside)
{
    const char *line_break = memrchr(lines.start, '\n', inside - lines.start);
    return line_break ? line_break + 1 : lines.start;
}

static const char *next_line(const char *line)
{
    return (const char *)rawmemchr(line, '\n') + 1;
}

static uint64_t address_of(const char *line)
{
    return isxdigit((uint8_t)*line) ? strtoull(line, NULL, 16) : 0;
}

/* The first line with at least this address, or the end. */
static const char *first_from(struct lines lines, uint64_t address)
{
    while (lines.start < lines.end) {
        const char *middle = start_of_line(lines, lines.start + (lines.end - lines.start) / 2);
        if (address_of(middle) < address)
            lines.start = next_line(middle);
        else
            lines.end = middle;
    }
    return lines.start;
}

static void pick(struct lines left, const uint64_t *wanted, size_t count, struct buffer *excerpt)
{
    for (size_t i = 0; i < count && left.start < left.end; i++) {
        const char *after = first_from(left, wanted[i] + 1), *first = after;
        if (after > left.start)
            first = first_from((struct lines){left.start, after},
                               address_of(start_of_line(left, after - 1)));
        left.start = after < left.end ? next_line(after) : after;
        buffer_bytes(excerpt, first, left.start - first);
    }
}

void kernel_excerpt(FILE *list, const uint64_t *wanted, size_t wanted_count, struct buffer *excerpt)
{
    struct stat status;
    off_t position = ftello(list);
    if (position < 0 || fstat(fileno(list), &status) != 0 || status.st_size <= position)
        return;
    char *text = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fileno(list), 0);
    if (text == MAP_FAILED)
        return;
    if (text[status.st_size - 1] == '\n')
        pick((struct lines){text + position, text + status.st_size}, wanted, wanted_count, excerpt);
    munmap(text, status.st_size);
}
