/* The records of a perf.data in the order of the file, with compressed ones unpacked. */
#pragma once

#include <zstd.h>

#include "import/perf/header.h"

enum { PERF_STREAM_END = 0, PERF_FIRST_OWN_RECORD = 64, PERF_ROUND_END = 68 };

/* Set the first two members, and zero the rest. */
struct perf_stream {
    struct input_file *input;
    const struct perf_header *header;
    uint64_t offset; /* in the file: of the last record, or of the one that held it */
    bool is_cut;     /* it ended inside a record, or before the header said */
    bool is_bomb;    /* that, and no one record, is why it failed */

    uint64_t passed; /* the bytes of the last record, which the input still has */
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer packed;
    bool has_output; /* the decompressor may have more, even without input */
    struct buffer plain;
    size_t plain_used;
    uint64_t packed_size, plain_size, plain_count; /* so far */
};

/* The item lasts until the next call. Its type is PERF_STREAM_END after the last record. */
MUST_CHECK struct error *perf_stream_next(struct perf_stream *stream, struct perf_item *item);

void perf_stream_deinit(struct perf_stream *stream);
