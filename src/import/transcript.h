/* What is taken down from a file whose frames already have names. Such a file may tell of its
 * origin and its metrics anywhere, so the profile is written only at the end.
 *
 * The functions that add an item copy its texts and return its index. They cannot fail: call
 * transcript_check after a bounded number of them. */
#pragma once

#include "import/formats.h"
#include "import/weights.h"

enum { TRANSCRIPT_DEEPEST_STACK = 1 << 20 };

struct transcript {
    struct import *import;
    struct profile_origin origin;
    struct profile_totals totals;
    struct weights weights;

    VECTOR(struct profile_binary) binaries;
    VECTOR(struct profile_frame) frames;
    VECTOR(struct profile_line_text) lines;
    VECTOR(struct profile_node) nodes;
    VECTOR(struct profile_thread) threads;
    VECTOR(const char *) warnings;
    struct string_pool texts, reasons;
    struct map binary_numbers, node_numbers, thread_numbers, id_pairs, name_pairs;
    uint64_t text_size; /* of all that were given, with repeats */
};

/* `format` is the name of the file's format, for people. */
void transcript_init(struct transcript *transcript, struct import *import, const char *format);

void transcript_deinit(struct transcript *transcript);

/* A copy that lasts as long as the transcript. */
const char *transcript_text(struct transcript *transcript, const char *text);

/* Equal paths and kinds give the same binary. */
uint32_t transcript_binary(struct transcript *transcript, struct profile_binary binary);

/* Always a new one. It has at least one line, and at most FORMAT_MAX_LINES, outermost first. */
uint32_t transcript_frame(struct transcript *transcript, uint32_t binary, uint64_t address,
                          const struct profile_line_text *lines, size_t count);

uint32_t transcript_node(struct transcript *transcript, uint32_t parent, uint32_t frame);

/* The whole stack of a sample that has no frames. */
uint32_t transcript_empty_stack(struct transcript *transcript);

uint32_t transcript_thread(struct transcript *transcript, struct profile_thread thread);

/* The ending of stacks that are broken for that reason. */
uint16_t transcript_ending(struct transcript *transcript, const char *reason);

/* The same for the name of a frame, if that is our exports' "[broken: REASON]"; or PROFILE_WHOLE.
 */
uint16_t transcript_marked_ending(struct transcript *transcript, const char *name);

/* Becomes a note of the profile, and a warning once that is written. */
PRINTF_LIKE(2) void transcript_warn(struct transcript *transcript, const char *format, ...);

/* Fails once the budget or a limit is exceeded. */
MUST_CHECK struct error *transcript_check(const struct transcript *transcript);

/* Opens the import's writer, and writes the profile. There must be a metric. Sets the result. */
MUST_CHECK struct error *transcript_write(struct transcript *transcript);
