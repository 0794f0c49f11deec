/* Reads a profile while backstay's recorder writes it, a part at a time. reader.c has the code. */
#pragma once

#include "profile/chunks.h"
#include "profile/records.h"

/* It must not move. */
struct profile_stream {
    /* Its samples and usage, and the reader's changes of levels, are those of the latest part. */
    struct profile profile;
    size_t lasting_nodes; /* the others are of the latest part too */
    struct record_reader reader;
    struct chunks chunks;
    struct budget budget, whole_budget;
};

/* Initializes the stream, also on failure. */
MUST_CHECK struct error *profile_stream_open(struct profile_stream *stream, const char *path);

/* Reads on to a size that the file had after a flush. */
MUST_CHECK struct error *profile_stream_read(struct profile_stream *stream, uint64_t size);

/* What a metric's counter has read, scaled as profile_read would. */
uint64_t profile_stream_count(const struct profile_stream *stream, uint16_t metric);

/* Accepts a zeroed one, and leaves it so. */
void profile_stream_deinit(struct profile_stream *stream);
