#include "import/gunzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"

/* Deflate can reach 1,032 times. The text of a deep recursion comes to about 300. */
enum { FREE_SIZE = 64 << 20, LARGEST_RATIO = 512 };
enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS };

struct gunzip {
    z_stream stream;
    uint64_t packed_size, plain_size;
    bool is_complete;
};

struct gunzip *gunzip_create(void)
{
    struct gunzip *gunzip = xcalloc(1, sizeof *gunzip);
    return memory_check(inflateInit2(&gunzip->stream, GZIP_WINDOW_BITS) == Z_OK ? gunzip : NULL);
}

void gunzip_destroy(struct gunzip *gunzip)
{
    if (gunzip)
        inflateEnd(&gunzip->stream);
    free(gunzip);
}

struct error *gunzip_step(struct gunzip *gunzip, struct cursor *packed, uint8_t *plain, size_t room,
                          size_t *written)
{
    z_stream *stream = &gunzip->stream;
    *written = 0;
    /* Streams may follow each other, and zeros may pad the last. */
    while (gunzip->is_complete && cursor_left(packed) && !*packed->at)
        packed->at++;
    if (gunzip->is_complete && !cursor_left(packed))
        return NULL;
    if (gunzip->is_complete)
        inflateReset(stream);
    stream->next_in = packed->at;
    stream->avail_in = cursor_left(packed);
    stream->next_out = plain;
    stream->avail_out = room;
    int status = inflate(stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return error_new("its gzip is damaged: %s", stream->msg ?: zError(status));
    gunzip->is_complete = status == Z_STREAM_END;
    gunzip->packed_size += stream->next_in - packed->at;
    packed->at = stream->next_in;
    *written = room - stream->avail_out;
    gunzip->plain_size += *written;
    if (gunzip->plain_size > FREE_SIZE + LARGEST_RATIO * gunzip->packed_size)
        return error_advise(
            error_new("it decompresses to more than %d times its size", LARGEST_RATIO),
            "if that is as it should be, pipe it through zcat");
    return NULL;
}

bool gunzip_is_complete(const struct gunzip *gunzip)
{
    return gunzip->is_complete;
}
