/* Weaves the calls of a process's runtimes into a native stack. Each stands between the native
 * frame that runs it and that frame's callee. */
#pragma once

#include "target/runtime_names.h"
#include "target/stack.h"
#include "target/tasks.h"

struct weaver {
    struct images *images;
    struct rule_cache *cache;
    struct runtime_names names;
    struct glimpser *glimpser; /* for threads that keep still; NULL until there is one */

    /* The capture that is being walked. */
    struct thread *thread;
    struct capture *capture;

    /* What compilers read lasts for a round: the captures of one process that were all taken before
     * it began. So do their rows. */
    struct peek *peek;
    pid_t round_pid;
    uint64_t round_ns;
    VECTOR(struct rule_query) answered;

    VECTOR(struct native_frame) native;
    VECTOR(struct glimpsed_call) calls;
    VECTOR(struct woven_call) woven;
    VECTOR(struct walk_frame) frames;
    VECTOR(struct frame_place) places;
};

void weaver_deinit(struct weaver *weaver);

/* Comes before the walks of each capture. Returns whether its process has runtimes. */
bool weaver_begin(struct weaver *weaver, struct thread *thread, struct capture *capture);

/* Answers a walk's question if a runtime knows that code. */
bool weaver_find_row(struct weaver *weaver, struct rule_query query, struct row_answer *answer);

/* What a runtime knows of the frame pointer in a sleeper's frame of generated code; or 0. */
uint64_t weaver_find_fp(const struct weaver *weaver, uint64_t sp);

/* The stack must have places, and its user-mode frames start at `first`. Its new frames last until
 * the next call. */
void weaver_weave(struct weaver *weaver, struct sampled_stack *stack, size_t first);
