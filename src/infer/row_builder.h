/* Turns the states of one or more flows into the rows, findings and verdict of a function. */
#pragma once

#include "infer/conflicts.h"

/* It keeps its memory from one function to the next. */
struct row_builder {
    const struct cfi_section *terse_section; /* whose FDEs say nothing of registers, or NULL */
    struct function *function;
    VECTOR(uint8_t) needs; /* what each byte of the function still needs */
    size_t open_bytes;     /* how many need a row */
    bool may_need_cfi;     /* it has none, and seems to move the stack or to call */
    struct conflicts conflicts;
};

/* What a flow that stood has shown. */
struct evidence {
    uint64_t entry;
    uint32_t proven_blocks; /* those of its first round */
    uint64_t unrestored;
    bool returns, builds_frame;
    enum undecided loss; /* why a state that it reached may give no row */
};

void row_builder_init(struct row_builder *builder, const struct code *code);

/* The function has its bounds, and is the first part of the graph. */
void row_builder_start(struct row_builder *builder, struct function *function,
                       const struct graph *graph);

/* Takes what the flow knows of instructions that have no row yet. False if there were none. */
bool row_builder_add(struct row_builder *builder, struct flow *flow,
                     const struct evidence *evidence);

/* Notes where the rows so far are false in the flow's first round. They will be taken back. */
void row_builder_find_conflicts(struct row_builder *builder, struct flow *flow,
                                const struct evidence *evidence);

/* Whether a flow has reached the function's first instruction. */
bool row_builder_has_start(const struct row_builder *builder);

/* Leaves the rest undecided for a reason, and gives the verdict. */
void row_builder_finish(struct row_builder *builder, enum undecided reason);

void row_builder_deinit(struct row_builder *builder);
