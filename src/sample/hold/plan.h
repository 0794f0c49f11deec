/* Which of a thread's memory to copy when it is held. A reader has no time for a walk, so it goes
 * by what the walks of the thread's earlier samples needed. A wrong plan costs time or leaves a
 * stack broken; it cannot make one false. */
#pragma once

#include "runtime/go/spans.h"

enum {
    HOLD_LANDINGS = 4,
    HOLD_SPANS = MAX(HOLD_LANDINGS + 1, GO_SPANS),
    HOLD_LARGEST_COPY = 64 << 20
};

/* A zeroed plan is that of a thread of which nothing is known. */
struct hold_plan {
    uint64_t root; /* whole walks read nothing above it; 0 if that is not known */
    size_t reach;  /* how much to copy from the stack pointer up, and from each landing */
    /* The thread has several stacks, or a huge frame. What lies between its stack pointer and the
     * root may then be of no use, so no more than `reach` is copied on a guess. */
    bool is_scattered;
    /* Where walks went on after a huge frame or on another stack, the latest first; or 0. */
    uint64_t landings[HOLD_LANDINGS];
    unsigned failures; /* after each, what readers know of its mappings is in doubt */

    /* Of the process's Go runtime, if it has one. A thread that has yet to be
     * walked goes by the plan of the process's first thread. */
    struct go_process go;
    uint64_t go_clue; /* a `g` that was on the thread lately, or 0 */
};

/* The spans for a sample whose stack the kernel copied from `sp` to `copied_end`. The first starts
 * at `sp`. There are none if the kernel's copy is likely to do. */
size_t hold_plan_spans(const struct hold_plan *plan, uint64_t sp, uint64_t copied_end,
                       struct memory_span spans[HOLD_SPANS]);

/* Learns from a whole walk, whose outermost frame had that stack pointer. Returns whether the plan
 * has changed. */
bool hold_plan_learn_root(struct hold_plan *plan, uint64_t last_sp);

/* A walk that needed memory which it did not have. */
struct hold_miss {
    uint64_t sp, last_sp; /* in its innermost and its outermost frame */
    uint64_t address;
    uint64_t mapping_start; /* of the address; 0 if that is not known */
};

void hold_plan_learn_miss(struct hold_plan *plan, const struct hold_miss *miss);
