/* Takes a walk from one of a Go thread's two stacks to the other. The words are those of
 * runtime/go/thread.h. */
#pragma once

#include "binary/rows/go_runtime.h"
#include "runtime/go/spans.h"
#include "target/address_space.h"

struct go_process go_find_runtime(const struct address_space *space);

struct go_walk {
    const struct images *images;
    uint64_t *clue;       /* a `g` that was on the thread lately, or 0. Walks keep it up to date. */
    bool lacks_goroutine; /* a result: the walk ended for want of Go's other stack */
};

/* As walk(), but it goes on where a Go runtime has switched stacks. */
enum walk_end go_walk(struct go_walk *go, const struct walker *walker, struct capture *capture,
                      struct stack *stack);
