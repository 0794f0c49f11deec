/* The programs and libraries that agents announce: opens each while its process waits, and answers.
 */
#pragma once

#include "base/buffer.h"
#include "channel/channel.h"
#include "record/images.h"

/* Has a say about each file, once. The functions may be NULL. */
struct trace_planner {
    void (*plan)(void *context, struct image *image, bool is_program, struct profile_writer *writer,
                 struct buffer *answer);
    /* After the run, with the answer as the agents have left it. */
    void (*review)(void *context, struct image *image, struct profile_writer *writer, void *answer,
                   size_t size);
    void *context;
};

struct trace_object {
    uint32_t image; /* IMAGE_NONE until it is answered */
    uint64_t load_bias;
};

struct trace_answer {
    uint32_t image, offset, size;
    bool was_opened; /* by dlopen, in some process */
};

struct trace_objects {
    struct channel *channel;
    struct images *images;
    const struct trace_planner *planner;
    /* Called for a file with hooks that see only entries, while its process still waits. */
    void (*on_entry_hooks)(void *context);
    void *context;
    uint32_t agent_image; /* IMAGE_NONE until the agent is known, and if it is linked in */
    VECTOR(struct trace_object) all; /* by the channel's numbers */
    size_t settled_count;            /* all before this are answered */
    VECTOR(struct trace_answer) answers;
    struct map answer_numbers; /* by image */
    size_t answer_bytes;
};

void trace_objects_deinit(struct trace_objects *objects);

/* Answers all that wait. */
void trace_objects_serve(struct trace_objects *objects);

void trace_objects_review(struct trace_objects *objects);

/* The image and link-time address for an address in one of the channel's objects. */
struct walk_frame trace_objects_resolve(const struct trace_objects *objects, uint32_t number,
                                        uint64_t address);
