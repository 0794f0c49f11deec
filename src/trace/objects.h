/* Opens each program or library that an agent announces, and answers while its process waits. */
#pragma once

#include "base/buffer.h"
#include "log/pipeline.h"
#include "trace/reader.h"

/* Has a say about each file, once. The functions may be NULL. */
struct trace_planner {
    /* Returns whether its patches see only the entries of some function. */
    bool (*plan)(void *context, struct image *image, bool is_program, struct profile_writer *writer,
                 struct buffer *answer);
    /* After the run, with a copy of what the agents have left. Returns false if it is damaged. */
    bool (*review)(void *context, struct image *image, struct profile_writer *writer,
                   const struct buffer *answer);
    void *context;
};

struct trace_object {
    uint32_t image; /* IMAGE_NONE until it is answered */
    uint64_t load_bias;
    bool is_c_runtime;
};

struct trace_answer {
    uint32_t image, offset, size;
    bool was_opened; /* by dlopen, in some process */
    bool is_c_runtime;
    bool stops_clock; /* in each process that loads it: see trace/clock_risk.h */
};

struct trace_objects {
    struct trace_reader *reader;
    struct pipeline *pipeline;
    const struct trace_planner *planner;
    /* Called for a file with hooks that see only entries, while its process still waits. */
    void (*on_entry_hooks)(void *context);
    void *context;
    uint32_t agent_image; /* IMAGE_NONE until the agent is known, and if it is linked in */
    VECTOR(struct trace_object) all; /* by the channel's numbers */
    VECTOR(uint32_t) unanswered;     /* those that were claimed, but not yet announced */
    VECTOR(struct trace_answer) answers;
    struct map answer_numbers; /* by image */
    size_t answer_bytes;
    size_t unfound_count; /* whose process could not be asked for the file */
};

void trace_objects_deinit(struct trace_objects *objects);

static inline struct image *trace_objects_image(const struct trace_objects *objects,
                                                uint32_t number)
{
    return images_get(&objects->pipeline->target.images, number);
}

/* Answers all that wait. */
void trace_objects_serve(struct trace_objects *objects);

void trace_objects_review(struct trace_objects *objects);

/* The image and link-time address for an address in one of the channel's objects. */
struct walk_frame trace_objects_resolve(const struct trace_objects *objects, uint32_t number,
                                        uint64_t address);

static inline struct walk_frame trace_objects_function(const struct trace_objects *objects,
                                                       const struct channel_node *node)
{
    return trace_objects_resolve(objects, node->function_object, node->function);
}

static inline struct walk_frame trace_objects_site(const struct trace_objects *objects,
                                                   const struct channel_node *node)
{
    return trace_objects_resolve(objects, node->site_object, node->site);
}

/* Whether one of the channel's objects is the C library or the loader. */
bool trace_objects_is_c_runtime(const struct trace_objects *objects, uint32_t number);

/* The file that holds both places, or NULL. */
struct binary *trace_objects_common_binary(const struct trace_objects *objects,
                                           struct walk_frame one, struct walk_frame other);

/* Whether two places lie in one file, and in functions of one name. */
bool trace_objects_are_namesakes(const struct trace_objects *objects, struct walk_frame one,
                                 struct walk_frame other);
