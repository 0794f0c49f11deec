/* Turns the states of one or more flows into the rows, findings and verdict of a function. */
#pragma once

#include "infer/disputes.h"

/* It keeps its memory from one function to the next. */
struct harvest {
    const struct cfi_section *terse_section; /* whose FDEs say nothing of registers, or NULL */
    struct function *function;
    VECTOR(uint8_t) needs; /* what each byte of the function still needs */
    size_t open_bytes;     /* how many need a row */
    bool may_need_cfi;     /* it has none, and seems to move the stack or to call */
    struct disputes disputes;
};

/* What a flow that stood has shown. */
struct yield {
    uint64_t entry;
    uint32_t proven_blocks; /* those of its first round */
    uint64_t unrestored;
    bool returns, builds_frame;
    enum undecided loss; /* why a state that it reached may give no row */
};

void harvest_init(struct harvest *harvest, const struct code *code);

/* The function has its bounds, and is the first part of the graph. */
void harvest_start(struct harvest *harvest, struct function *function, const struct graph *graph);

/* Takes what the flow knows of instructions that have no row yet. False if there were none. */
bool harvest_add(struct harvest *harvest, struct flow *flow, const struct yield *yield);

/* Notes where the rows so far are false in the flow's first round. They will be taken back. */
void harvest_dispute(struct harvest *harvest, struct flow *flow, const struct yield *yield);

/* Whether a flow has reached the function's first instruction. */
bool harvest_has_start(const struct harvest *harvest);

/* Leaves the rest undecided for a reason, and gives the verdict. */
void harvest_finish(struct harvest *harvest, enum undecided reason);

void harvest_deinit(struct harvest *harvest);
