#include "import/input_file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/memory.h"

enum { BLOCK_SIZE = 256 << 10 };

/* Gives 0 only at the end. */
static struct error *read_block(const struct input_file *input, uint8_t *block, size_t *size)
{
    ssize_t count = TEMP_FAILURE_RETRY(read(input->fd, block, BLOCK_SIZE));
    *size = MAX(count, 0);
    return count < 0 ? error_from_errno("read failed") : NULL;
}

/* Likewise. */
static struct error *decompress_block(struct input_file *input, uint8_t *block, size_t *size)
{
    for (;;) {
        TRY(gunzip_step(input->gunzip, &input->pending, block, BLOCK_SIZE, size));
        if (*size)
            return NULL;
        if (cursor_left(&input->pending))
            continue;
        size_t count;
        TRY(read_block(input, input->packed.bytes, &count));
        input->pending = cursor_over(input->packed.bytes, count, false);
        if (!count)
            return gunzip_is_complete(input->gunzip) ? NULL : error_new("its gzip is truncated");
    }
}

static struct error *look_for_gzip(struct input_file *input)
{
    struct cursor start;
    TRY(input_file_peek(input, strlen(GZIP_MAGIC), &start));
    if (cursor_left(&start) < strlen(GZIP_MAGIC) ||
        memcmp(start.at, GZIP_MAGIC, strlen(GZIP_MAGIC)) != 0)
        return NULL;
    input->gunzip = gunzip_create();
    input->is_file = false;
    input->packed = input->ahead; /* which has room for a block */
    input->pending = cursor_over(input->packed.bytes, input->packed.size, false);
    input->ahead = (struct buffer){0};
    return NULL;
}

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
    return error_wrap(look_for_gzip(input), "cannot import %s", input->name);
}

void input_file_deinit(struct input_file *input)
{
    close_indirect(&input->fd);
    buffer_deinit(&input->ahead);
    buffer_deinit(&input->packed);
    gunzip_destroy(input->gunzip);
}

struct error *input_file_peek(struct input_file *input, size_t size, struct cursor *bytes)
{
    struct buffer *ahead = &input->ahead;
    if (ahead->size - input->used < size && input->used) {
        ahead->size -= input->used;
        memmove(ahead->bytes, ahead->bytes + input->used, ahead->size);
        input->used = 0;
    }
    for (size_t count = 1; count && ahead->size - input->used < size; ahead->size += count) {
        uint8_t *block = buffer_extend(ahead, BLOCK_SIZE);
        ahead->size -= BLOCK_SIZE;
        TRY(input->gunzip ? decompress_block(input, block, &count)
                          : read_block(input, block, &count));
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
