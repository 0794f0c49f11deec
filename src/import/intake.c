#include "import/intake.h"

#include <errno.h>
#include <fcntl.h>

#include "base/memory.h"

enum { BLOCK_SIZE = 256 << 10 };

struct error *intake_open(struct intake *intake, const char *path)
{
    bool is_standard = strcmp(path, "-") == 0;
    *intake = (struct intake){is_standard ? "standard input" : path};
    intake->fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (intake->fd < 0 || fstat(intake->fd, &status) != 0)
        return error_from_errno("cannot open %s", intake->name);
    if (S_ISDIR(status.st_mode))
        return error_advise(error_new("cannot import %s: it is a folder", intake->name),
                            "if perf made it, record without --threads and --kcore");
    intake->is_file = S_ISREG(status.st_mode);
    return NULL;
}

void intake_deinit(struct intake *intake)
{
    close_indirect(&intake->fd);
    buffer_deinit(&intake->ahead);
}

struct error *intake_peek(struct intake *intake, size_t size, struct cursor *bytes)
{
    struct buffer *ahead = &intake->ahead;
    if (ahead->size - intake->used < size && intake->used) {
        ahead->size -= intake->used;
        memmove(ahead->bytes, ahead->bytes + intake->used, ahead->size);
        intake->used = 0;
    }
    for (ssize_t count = 1; count && ahead->size - intake->used < size;) {
        count = TEMP_FAILURE_RETRY(read(intake->fd, buffer_extend(ahead, BLOCK_SIZE), BLOCK_SIZE));
        ahead->size -= BLOCK_SIZE - MAX(count, 0);
        if (count < 0)
            return error_from_errno("read failed");
    }
    *bytes = cursor_over(ahead->bytes + intake->used, MIN(size, ahead->size - intake->used), false);
    return NULL;
}

struct error *intake_skip(struct intake *intake, uint64_t size)
{
    while (size) {
        struct cursor bytes;
        TRY(intake_peek(intake, MIN(size, BLOCK_SIZE), &bytes));
        size_t count = cursor_left(&bytes);
        intake->used += count;
        intake->offset += count;
        size = count ? size - count : 0;
    }
    return NULL;
}

bool intake_read_at(const struct intake *intake, uint64_t offset, size_t size, struct buffer *part)
{
    part->size = 0;
    return !size || pread(intake->fd, buffer_extend(part, size), size, offset) == (ssize_t)size;
}
