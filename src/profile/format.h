/* The constants of the profile file, shared by its writer and reader.
 * docs/internals/profile-format.md is the specification. */
#pragma once

/* A skippable zstd frame of twelve bytes: our name, then the version. */
#define FORMAT_MAGIC "\x50\x2a\x4d\x18\x0c\0\0\0backstay"

enum {
    FORMAT_MAGIC_SIZE = sizeof FORMAT_MAGIC - 1,
    FORMAT_VERSION = 1,
    FORMAT_MAX_CHUNK_SIZE = 4 << 20, /* before compression */
    FORMAT_MAX_TEXT_SIZE = 64 << 10,
    FORMAT_MAX_LINES = 1024,    /* of one frame */
    FORMAT_MAX_ITEMS = 1 << 28, /* of one kind */
    /* All chunks decompress to at most the one, plus the other times the size of the file. */
    FORMAT_FREE_PLAIN_SIZE = 64 << 20,
    FORMAT_MAX_RATIO = 1024,
};

/* A count record has the weights of the first two metrics. */
enum { FORMAT_COUNTED_METRICS = 2 };

enum record_type {
    RECORD_ORIGIN = 1,
    RECORD_METRIC,
    RECORD_BINARY,
    RECORD_FRAME,
    RECORD_NODES,
    RECORD_THREAD,
    RECORD_ENDING,
    RECORD_SAMPLE,
    RECORD_STRING,
    RECORD_LINES,
    RECORD_NOTE,
    RECORD_TOTALS,
    RECORD_END,
    RECORD_TRACING,
    RECORD_CONTEXT,
    RECORD_COUNT,
    RECORD_CALL,
    RECORD_SOURCE,
    RECORD_MERGING,
    RECORD_COUNTING,
    RECORD_SUCCESSION,
    RECORD_MERGED,
    RECORD_CHANGE,
    RECORD_USAGE,
    RECORD_OWN_COST,
    RECORD_PROCESS,
    RECORD_DURATION,
    RECORD_TYPES
};
