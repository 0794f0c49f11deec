#include "import/perf/stream.h"

#include <linux/perf_event.h>

enum { HEADER_SIZE = sizeof(struct perf_event_header), BLOCK_SIZE = 256 << 10 };
enum { RECORD_TRACING = 66, RECORD_AUXTRACE = 71, RECORD_PACKED = 81, RECORD_PACKED_PADDED = 83 };

/* A real record has a time of its own, which takes some bytes however well the rest packs. */
enum { LARGEST_RATIO = 8192, FREE_PLAIN_SIZE = 64 << 20, FREE_PLAIN_COUNT = 1 << 16 };

/* Gives the size of the record that starts the bytes, or 0 if its header is not all there. */
static struct error *read_item(struct cursor bytes, struct perf_item *item, size_t *size)
{
    item->type = cursor_u32(&bytes);
    item->misc = cursor_u16(&bytes);
    *size = cursor_u16(&bytes);
    if (!bytes.failed && (*size < HEADER_SIZE || item->type == PERF_STREAM_END))
        return error_new("it has the type %u and the size %zu", item->type, *size);
    item->body = cursor_split(&bytes, *size - HEADER_SIZE);
    return NULL;
}

static struct error *check_ratio(const struct perf_stream *stream)
{
    if (stream->plain_size > FREE_PLAIN_SIZE + LARGEST_RATIO * stream->packed_size)
        return error_new("it decompresses to more than %d MiB plus %d times its size, which no "
                         "recording does",
                         FREE_PLAIN_SIZE >> 20, LARGEST_RATIO);
    if (stream->plain_count > FREE_PLAIN_COUNT + stream->packed_size)
        return error_new("it decompresses to more than %d records plus one for each of its bytes, "
                         "which no recording does",
                         FREE_PLAIN_COUNT);
    return NULL;
}

static struct error *unpack_more(struct perf_stream *stream)
{
    struct buffer *plain = &stream->plain;
    plain->size -= stream->plain_used;
    if (stream->plain_used)
        memmove(plain->bytes, plain->bytes + stream->plain_used, plain->size);
    stream->plain_used = 0;
    ZSTD_outBuffer output = {buffer_extend(plain, BLOCK_SIZE), BLOCK_SIZE};
    size_t status = ZSTD_decompressStream(stream->decompressor, &output, &stream->packed);
    plain->size -= BLOCK_SIZE - output.pos;
    if (ZSTD_isError(status))
        return error_new("it cannot be decompressed: %s", ZSTD_getErrorName(status));
    stream->has_output = output.pos == BLOCK_SIZE || stream->packed.pos < stream->packed.size;
    stream->plain_size += output.pos;
    struct error *excess = check_ratio(stream);
    stream->is_bomb = excess;
    return excess;
}

/* Leaves the item's body failed if no whole record is left; one may span packed records. */
static struct error *next_unpacked(struct perf_stream *stream, struct perf_item *item)
{
    for (;;) {
        struct cursor bytes =
            cursor_over(stream->plain.bytes, stream->plain.size, stream->header->big_endian);
        cursor_take(&bytes, stream->plain_used);
        size_t size;
        TRY(read_item(bytes, item, &size));
        if (!item->body.failed) {
            stream->plain_used += size;
            stream->plain_count++;
        }
        if (!item->body.failed || !stream->has_output)
            return NULL;
        TRY(unpack_more(stream));
    }
}

static struct error *next_in_file(struct perf_stream *stream, struct perf_item *item)
{
    struct input_file *input = stream->input;
    uint64_t end = stream->header->data_end;
    TRY(input_file_skip(input, stream->passed));
    stream->offset = input->offset;
    uint64_t room = end - MIN(input->offset, end);
    struct cursor bytes;
    TRY(input_file_peek(input, MIN(room, UINT16_MAX), &bytes));
    bytes.big_endian = stream->header->big_endian;
    size_t size;
    TRY(read_item(bytes, item, &size));
    stream->passed = size;
    if (item->body.failed) {
        if (room && cursor_left(&bytes) == room)
            return error_new("it runs past the end of the records");
        stream->is_cut = cursor_left(&bytes) || (room && end != UINT64_MAX) ||
                         stream->plain_used < stream->plain.size;
        item->type = PERF_STREAM_END;
    }
    /* These are followed by bytes that their size leaves out. */
    if (item->type == RECORD_TRACING)
        stream->passed += cursor_u32(&item->body);
    if (item->type == RECORD_AUXTRACE)
        stream->passed += cursor_u64(&item->body) & INT64_MAX;
    return NULL;
}

struct error *perf_stream_next(struct perf_stream *stream, struct perf_item *item)
{
    for (;;) {
        TRY(next_unpacked(stream, item));
        if (!item->body.failed)
            return NULL;
        TRY(next_in_file(stream, item));
        if (item->type == RECORD_PACKED_PADDED)
            item->body = cursor_split(&item->body, cursor_u64(&item->body));
        else if (item->type != RECORD_PACKED)
            return NULL;
        stream->decompressor = stream->decompressor ?: memory_check(ZSTD_createDCtx());
        stream->packed = (ZSTD_inBuffer){item->body.at, cursor_left(&item->body)};
        stream->packed_size += stream->packed.size;
        stream->has_output = stream->packed.size;
    }
}

void perf_stream_deinit(struct perf_stream *stream)
{
    ZSTD_freeDCtx(stream->decompressor);
    buffer_deinit(&stream->plain);
}
