#include "profile/chunks.h"

#include <errno.h>
#include <zstd_errors.h>

#include "base/memory.h"
#include "profile/format.h"

enum {
    HEADER_SIZE = FORMAT_MAGIC_SIZE + sizeof(uint32_t),
    READ_SIZE = 1 << 20,
    LARGEST_PACKED_CHUNK = 2 * FORMAT_MAX_CHUNK_SIZE,
};

static struct error *read_failure(void)
{
    int code = errno;
    struct error *error = error_new("%s", strerror(code));
    error->code = code;
    return error;
}

/* Drops the used bytes, and appends up to `size` more. */
static struct error *read_more(struct chunks *chunks, size_t size)
{
    struct buffer *ahead = &chunks->ahead;
    ahead->size -= chunks->used;
    if (chunks->used)
        memmove(ahead->bytes, ahead->bytes + chunks->used, ahead->size);
    chunks->used = 0;
    size_t missing = size - fread(buffer_extend(ahead, size), 1, size, chunks->file);
    ahead->size -= missing;
    return ferror(chunks->file) ? read_failure() : NULL;
}

static struct error *check_header(struct cursor header)
{
    if (!cursor_left(&header))
        return error_new("the file is empty");
    if (memcmp(header.at, FORMAT_MAGIC, MIN(cursor_left(&header), FORMAT_MAGIC_SIZE)) != 0)
        return error_advise(error_new("not a backstay profile"),
                            "for another tool's file, use 'backstay import'");
    cursor_take(&header, FORMAT_MAGIC_SIZE);
    uint32_t version = cursor_u32(&header);
    if (header.failed)
        return error_new("the file is truncated in its header");
    if (version > FORMAT_VERSION)
        return error_advise(
            error_new("its format is version %u, and this backstay reads up to version %d", version,
                      FORMAT_VERSION),
            "use a newer backstay");
    return NULL;
}

struct error *chunks_open(struct chunks *chunks, const char *path)
{
    *chunks = (struct chunks){fopen(path, "re"), .packed_size = HEADER_SIZE};
    if (!chunks->file)
        return read_failure();
    chunks->decompressor = memory_check(ZSTD_createDCtx());
    chunks->plain = xmalloc(FORMAT_MAX_CHUNK_SIZE);
    TRY(read_more(chunks, HEADER_SIZE));
    return check_header(cursor_over(chunks->ahead.bytes, chunks->ahead.size, false));
}

void chunks_deinit(struct chunks *chunks)
{
    fclose_indirect(&chunks->file);
    buffer_deinit(&chunks->ahead);
    ZSTD_freeDCtx(chunks->decompressor);
    free(chunks->plain);
}

/* Reads on until a whole chunk is at hand, and gives its size or one of zstd's errors. */
static struct error *read_packed(struct chunks *chunks, size_t *size)
{
    for (;;) {
        size_t left = chunks->ahead.size - chunks->used;
        *size = ZSTD_findFrameCompressedSize(chunks->ahead.bytes + chunks->used, left);
        if (ZSTD_getErrorCode(*size) != ZSTD_error_srcSize_wrong || feof(chunks->file))
            return NULL;
        if (left > LARGEST_PACKED_CHUNK) {
            *size = -(size_t)ZSTD_error_dstSize_tooSmall;
            return NULL;
        }
        TRY(read_more(chunks, READ_SIZE));
    }
}

static const char *fault_of(size_t status)
{
    switch (ZSTD_getErrorCode(status)) {
    case ZSTD_error_srcSize_wrong:
        return "is cut short";
    case ZSTD_error_dstSize_tooSmall:
        return "is larger than 4 MiB";
    default:
        return "is corrupt";
    }
}

struct error *chunks_next(struct chunks *chunks, struct chunk *chunk)
{
    chunks->offset += chunks->packed_size;
    chunks->used += chunks->packed_size;
    TRY(read_packed(chunks, &chunks->packed_size));
    *chunk = (struct chunk){.is_past_end = chunks->used == chunks->ahead.size};
    if (chunk->is_past_end)
        return NULL;
    size_t size = chunks->packed_size;
    if (!ZSTD_isError(size))
        size = ZSTD_decompressDCtx(chunks->decompressor, chunks->plain, FORMAT_MAX_CHUNK_SIZE,
                                   chunks->ahead.bytes + chunks->used, size);
    if (ZSTD_isError(size)) {
        chunk->fault = fault_of(size);
        return NULL;
    }
    chunk->records = cursor_over(chunks->plain, size, false);
    chunks->plain_size += size;
    if (chunks->plain_size > FORMAT_FREE_PLAIN_SIZE + FORMAT_MAX_RATIO * chunks->offset)
        return error_new("it decompresses to more than %d MiB plus %d times its size, which no "
                         "recording does",
                         FORMAT_FREE_PLAIN_SIZE >> 20, FORMAT_MAX_RATIO);
    return NULL;
}
