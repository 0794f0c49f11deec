/* What to copy of a thread in a Go program. Goroutines are many and their stacks move, so earlier
 * walks cannot tell: the reader follows the runtime's pointers while the thread is held. The copy
 * includes those pointers, and the walk follows them anew. */
#pragma once

#include "sample/hold/plan.h"
#include "target/address_space.h"
#include "target/event.h"

/* For a plan. It is all zeros if the process has no Go runtime. */
struct hold_go go_spans_runtime(const struct address_space *space);

/* As hold_plan_spans, for a plan that knows Go's layout. `*g0` is the reader's own memory of the
 * thread, and 0 at first. Returns false if the thread is not found to be one of Go's. */
bool go_spans_find(const struct hold_plan *plan, const struct event *sample, uint64_t copied_end,
                   uint64_t *g0, struct hold_span spans[HOLD_SPANS], size_t *count);
