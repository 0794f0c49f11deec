/* A copy of pieces of a thread's memory, and the way from a plan's spans to it. */
#pragma once

#include "linux/proc.h"
#include "sample/hold/plan.h"
#include "unwind/memory.h"

/* The mappings that a thread's spans were last found in, since /proc is slow to ask. */
struct hold_mappings {
    struct range all[HOLD_SPANS];
    unsigned next;     /* to be replaced */
    unsigned failures; /* of the plan, when they were found */
    uint64_t g0;       /* where a Go runtime keeps the bounds of the thread's own stack; or 0 */
};

struct hold_copy {
    struct range pieces[HOLD_SPANS];
    size_t count;
    uint8_t *bytes; /* of all the pieces, in turn */
    size_t capacity;
};

/* Sets the pieces to the parts of the spans that lie in their anchors' mappings, because a read of
 * the memory next door could reach a file, or a program's own handler of page faults. Leaves none
 * if that takes a look at /proc, and `may_ask` is not set. */
void hold_copy_lay_out(struct hold_copy *copy, const struct memory_span *spans, size_t count,
                       pid_t tid, struct hold_mappings *mappings, bool may_ask);

/* The end of the mapping that has the first piece. */
uint64_t hold_copy_stack_end(const struct hold_copy *copy, struct hold_mappings *mappings);

size_t hold_copy_size(const struct hold_copy *copy);

/* Fills the bytes, which must have room, and shortens each piece to what could be read. */
void hold_copy_read(struct hold_copy *copy, pid_t tid);

/* For a walk. The result lasts as long as the copy. */
struct memory hold_copy_memory(const struct hold_copy *copy);
