/* The outer layer of a profile file: its header, and its chunks, unpacked one at a time. */
#pragma once

#include <stdio.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

struct chunks {
    FILE *file;
    uint64_t offset;     /* of the last chunk */
    size_t packed_size;  /* likewise */
    uint64_t plain_size; /* of all chunks so far */
    struct buffer ahead; /* a part of the file */
    size_t used;         /* of those bytes: the ones before the last chunk */
    ZSTD_DCtx *decompressor;
    void *plain;
};

struct chunk {
    bool is_past_end;
    const char *fault;     /* such as "is corrupt"; or NULL */
    struct cursor records; /* they last until the next chunk */
};

/* Opens the file and checks its header. Initializes the chunks, also on failure. */
MUST_CHECK struct error *chunks_open(struct chunks *chunks, const char *path);

void chunks_deinit(struct chunks *chunks);

/* Fails if the file cannot be read, or is a compression bomb. Do not go on after a fault. */
MUST_CHECK struct error *chunks_next(struct chunks *chunks, struct chunk *chunk);
