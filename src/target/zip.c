#include "target/zip.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/macros.h"
#include "base/memory.h"

enum {
    LOCAL_MAGIC = 0x04034b50,
    ENTRY_MAGIC = 0x02014b50,
    END_MAGIC = 0x06054b50,
    LOCAL_SIZE = 30, /* these three without the names and comments that follow them */
    ENTRY_SIZE = 46,
    END_SIZE = 22,
    METHOD_STORED = 0,
    LARGEST_DIRECTORY = 64 << 20,
};

static uint32_t field(const uint8_t *record, size_t at, size_t size)
{
    struct cursor cursor = cursor_over(record + at, size, false);
    return cursor_unsigned(&cursor, size);
}

/* NULL unless all of it is there. */
static uint8_t *read_part(int fd, uint64_t offset, size_t size)
{
    uint8_t *bytes = xmalloc(size + 1);
    if (pread(fd, bytes, size, (off_t)offset) == (ssize_t)size)
        return bytes;
    free(bytes);
    return NULL;
}

/* Where the bytes start of the member whose header is at the offset; 0 if none is. */
static uint64_t skip_local_header(int fd, uint64_t offset)
{
    AUTO_FREE uint8_t *header = read_part(fd, offset, LOCAL_SIZE);
    if (!header || field(header, 0, 4) != LOCAL_MAGIC)
        return 0;
    return offset + LOCAL_SIZE + field(header, 26, 2) + field(header, 28, 2);
}

/* The archive's last record says where it is. Only a comment follows that. */
static uint8_t *read_directory(int fd, uint64_t file_size, size_t *size)
{
    size_t tail_size = MIN(file_size, END_SIZE + UINT16_MAX);
    AUTO_FREE uint8_t *tail = read_part(fd, file_size - tail_size, tail_size);
    for (size_t back = END_SIZE; tail && back <= tail_size; back++) {
        const uint8_t *end = tail + tail_size - back;
        if (field(end, 0, 4) != END_MAGIC || END_SIZE + field(end, 20, 2) != back)
            continue;
        *size = field(end, 12, 4);
        return *size <= LARGEST_DIRECTORY ? read_part(fd, field(end, 16, 4), *size) : NULL;
    }
    return NULL;
}

/* The entry of the last member whose header starts before the offset, or NULL. */
static const uint8_t *find_entry(const uint8_t *directory, size_t size, uint64_t file_offset)
{
    const uint8_t *best = NULL;
    for (size_t at = 0; at + ENTRY_SIZE <= size && field(directory, at, 4) == ENTRY_MAGIC;) {
        const uint8_t *entry = directory + at;
        uint32_t header_offset = field(entry, 42, 4);
        at += ENTRY_SIZE + field(entry, 28, 2) + field(entry, 30, 2) + field(entry, 32, 2);
        if (at <= size && header_offset < file_offset &&
            (!best || header_offset > field(best, 42, 4)))
            best = entry;
    }
    return best;
}

bool zip_find_member(int fd, uint64_t file_offset, struct zip_member *member)
{
    struct stat status;
    if (!skip_local_header(fd, 0) || fstat(fd, &status) != 0)
        return false;
    size_t size = 0;
    AUTO_FREE uint8_t *directory = read_directory(fd, status.st_size, &size);
    const uint8_t *entry = directory ? find_entry(directory, size, file_offset) : NULL;
    if (!entry || field(entry, 10, 2) != METHOD_STORED)
        return false;
    uint64_t start = skip_local_header(fd, field(entry, 42, 4)), end = start + field(entry, 24, 4);
    if (!start || file_offset < start || file_offset >= end || end > (uint64_t)status.st_size)
        return false;
    char *name = memory_check(strndup((const char *)entry + ENTRY_SIZE, field(entry, 28, 2)));
    *member = (struct zip_member){start, end - start, name};
    return true;
}
