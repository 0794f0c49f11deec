/* Finds the two stacks of a Go program's thread, and takes a walk from one to the other. The words
 * are those of binary/rows/go_runtime.h. */
#pragma once

#include "binary/rows/go_runtime.h"
#include "target/event.h"
#include "target/images.h"

struct go_stack {
    uint64_t g; /* 0 if there is no such stack */
    struct range range;
    uint64_t saved_sp; /* where the thread last left it; may be stale or 0 */
};

struct go_thread {
    uint64_t m, curg;
    struct go_stack system, goroutine; /* the second is curg's, once that is attached */
};

/* Reads the thread that a `g` is on. Any number may be tried: false if it leads to no thread. */
bool go_thread_read(struct go_thread *thread, const struct go_layout *layout, struct memory *memory,
                    uint64_t g);

/* Whether a stack pointer is on one of its stacks, which shows that it is the right thread. */
bool go_thread_has(const struct go_thread *thread, uint64_t sp);

struct go_walk {
    const struct images *images;
    uint64_t *clue;       /* a `g` that was on the thread lately, or 0. Walks keep it up to date. */
    bool lacks_goroutine; /* a result: the walk ended for want of Go's other stack */
};

/* As walk(), but it goes on where a Go runtime has switched stacks. */
enum walk_end go_walk(struct go_walk *go, const struct walker *walker, struct capture *capture,
                      struct stack *stack);
