#include "import/input_file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/memory.h"

enum { BLOCK_SIZE = 256 << 10 };

struct error *input_file_open(struct input_file *input, const char *path)
{
    bool is_standard = strcmp(path, "-") == 0;
    *input = (struct input_file){is_standard ? "standard input" : path};
    input->fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return error_from_errno("cannot open %s", input->name);
    if (S_ISDIR(status.st_mode))
        return error_advise(error_new("cannot import %s: it is a folder", input->name),
                            "if perf made it, record without --threads and --kcore");
    input->is_file = S_ISREG(status.st_mode);
    return NULL;
}

void input_file_deinit(struct input_file *input)
{
    close_indirect(&input->fd);
    buffer_deinit(&input->ahead);
}

struct error *input_file_peek(struct input_file *input, size_t size, struct cursor *bytes)
{
    struct buffer *ahead = &input->ahead;
    if (ahead->size - input->used < size && input->used) {
        ahead->size -= input->used;
        memmove(ahead->bytes, ahead->bytes + input->used, ahead->size);
        input->used = 0;
    }
    for (ssize_t count = 1; count && ahead->size - input->used < size;) {
        count = TEMP_FAILURE_RETRY(read(input->fd, buffer_extend(ahead, BLOCK_SIZE), BLOCK_SIZE));
        ahead->size -= BLOCK_SIZE - MAX(count, 0);
        if (count < 0)
            return error_from_errno("read failed");
    }
    *bytes = cursor_over(ahead->bytes + input->used, MIN(size, ahead->size - input->used), false);
    return NULL;
}

struct error *input_file_skip(struct input_file *input, uint64_t size)
{
    while (size) {
        struct cursor bytes;
        TRY(input_file_peek(input, MIN(size, BLOCK_SIZE), &bytes));
        size_t count = cursor_left(&bytes);
        input->used += count;
        input->offset += count;
        size = count ? size - count : 0;
    }
    return NULL;
}

bool input_file_read_at(const struct input_file *input, uint64_t offset, size_t size,
                        struct buffer *part)
{
    part->size = 0;
    return !size || pread(input->fd, buffer_extend(part, size), size, offset) == (ssize_t)size;
}
