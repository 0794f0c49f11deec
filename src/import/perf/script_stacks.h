/* Turns the frames that `perf script` lists for a sample into a stack. Most lines recur, so each is
 * taken apart only once. */
#pragma once

#include "base/buffer.h"
#include "import/transcript.h"

/* Set the transcript, and zero the rest. */
struct script_stacks {
    struct transcript *transcript;
    struct string_pool texts;           /* a frame's line, with that of its source */
    VECTOR(struct script_place) places; /* by text */
    struct map runs;        /* numbers for sequences of places that are inlined into each other */
    struct map frames;      /* by run */
    VECTOR(uint32_t) chain; /* the places of the sample in hand, from its leaf */
    struct buffer last;     /* the text after those, to which a source may yet be added */
    bool has_names;         /* of any function or file */
};

void script_stacks_deinit(struct script_stacks *stacks);

/* Adds the caller of the last frame. */
MUST_CHECK struct error *script_stacks_add(struct script_stacks *stacks, const char *line);

/* Names the source of the last frame. */
void script_stacks_add_source(struct script_stacks *stacks, const char *line);

/* Forgets the frames that were added. */
void script_stacks_clear(struct script_stacks *stacks);

/* The same, and returns their node, or PROFILE_NO_NODE if there were none. */
uint32_t script_stacks_take(struct script_stacks *stacks);
