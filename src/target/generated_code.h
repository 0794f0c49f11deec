/* Takes walks through generated code. The rule cache keeps its rows only for a round: the captures
 * of one process that were all taken before its code was read. A step by a row that is not sure
 * counts only if the stack bears it out. */
#pragma once

#include "target/tasks.h"

struct generated_code {
    struct images *images;
    struct rule_cache *cache;
    const struct thread *thread; /* being walked */
    uint64_t capture_ns;

    /* Of the round. */
    struct code_reader reader;
    VECTOR(struct rule_query) answered;
    struct map doubts, other_sizes; /* by the addresses that frames have */
    bool prefers_fp;
};

void generated_code_deinit(struct generated_code *code);

/* Comes before the walks of each capture. */
void generated_code_begin(struct generated_code *code, const struct thread *thread,
                          const struct capture *capture);

/* A row_source for all images, with the generated code as its context. */
void generated_code_find_row(void *context, uint32_t image, struct code_address address,
                             struct row_answer *answer);

/* Whether the round has rows, of which none is beyond doubt. */
static inline bool generated_code_has_doubts(const struct generated_code *code)
{
    return code->answered.count;
}

/* An interpreter may grow its caller's frame, whose size is then not what its code says. This has
 * such callers left by a frame pointer, if they could have one, until it is called with false. */
void generated_code_prefer_fp(struct generated_code *code, bool prefers_fp);

/* Whether that could take the walk further. */
bool generated_code_may_need_fp(const struct generated_code *code, const struct stack *stack);

/* For a walk that has failed. Returns true if its last frame turns out to be in an unpacked file.
 */
bool generated_code_find_file(const struct generated_code *code, const struct stack *stack);

/* How many of the frames are to be believed. The stack must have places. */
size_t generated_code_check(struct generated_code *code, const struct stack *stack,
                            struct memory *memory);
