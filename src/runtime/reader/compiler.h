/* A runtime whose frames are on the machine's stack, and so in the sample's own copy of it. What
 * they point to is read a few milliseconds later, from a process that has run on. So a reader
 * checks all that it finds there. It runs only in the recorder. */
#pragma once

#include "runtime/reader/runtime.h"

struct frame_sink {
    /* Says that a native frame runs this call. Of several in one frame, the innermost is first. */
    void (*add)(void *context, size_t native_frame, const struct runtime_frame *frame);
    void *context;
};

/* A peek's blocks were all read after the sample was taken. `state` is what `open` returned. */
struct compiler {
    /* For one process, in which the runtime may not have started yet. The build and the file
     * outlive the state. */
    void *(*open)(const struct runtime_build *build, const struct runtime_file *file,
                  uint64_t load_bias);
    void (*close)(void *state);

    /* May be NULL. Answers a walk's question about generated code, by its running address; or
     * returns false to have the row inferred from the code. */
    bool (*find_row)(void *state, struct peek *peek, struct code_address address,
                     struct row_answer *answer);

    /* Names the calls in a stack, from the leaf on. Returns false if it meets a frame that it
     * cannot vouch for: the stack is then broken, and keeps only the frames before `*sound_count`.
     */
    bool (*name_frames)(void *state, struct peek *peek, const struct native_stack *stack,
                        const struct frame_sink *sink, size_t *sound_count);

    /* May be NULL. Why this process cannot be read after all, as a build's obstacle; or NULL. */
    const char *(*find_obstacle)(const void *state);

    /* May be NULL. Why `name_frames` has just returned false; without it, the frames were unsound.
     */
    enum ending (*find_ending)(const void *state);

    /* May be NULL. For a sleeping thread, of which only the stack pointer is known: the frame
     * pointer in the frame of generated code that has this stack pointer, or 0. */
    uint64_t (*find_fp)(void *state, struct peek *peek, uint64_t sp);

    /* May be NULL. Comes before each stack's walks, with the time of its sample; or with UINT64_MAX
     * if the thread keeps still. */
    void (*begin)(void *state, uint64_t sample_ns);
};
