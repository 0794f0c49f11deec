/* What to copy of a thread in a Go program. Goroutines are many and their stacks move, so earlier
 * walks cannot tell: the runtime's pointers are followed while the thread keeps still. The copy
 * includes those pointers, and the walk follows them anew. Safe in a signal handler. */
#pragma once

#include "arch/arch.h"
#include "runtime/go/thread.h"
#include "runtime/reader/peek.h"

enum { GO_SPANS = 6 };

/* It is all zeros for a process without a Go runtime. */
struct go_process {
    struct go_layout layout;
    struct range text; /* running addresses */
};

struct go_search {
    const struct go_process *process;
    const struct arch *arch;
    const struct registers *registers;
    struct peek_source memory;
    uint64_t clue;       /* a `g` that was on the thread lately, or 0 */
    uint64_t *g0;        /* kept from one search in the thread to the next; 0 at first */
    uint64_t copied_end; /* of the stack that the caller has already */
    size_t reach;        /* how much to copy of a stack that is not Go's */
};

/* The first span starts at the stack pointer. There are none if the caller's copy will do. Returns
 * false if the thread is not found to be one of Go's. */
bool go_spans_find(const struct go_search *search, struct memory_span spans[GO_SPANS],
                   size_t *count);
