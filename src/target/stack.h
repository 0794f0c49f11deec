/* What the target makes of a capture. */
#pragma once

#include "unwind/ending.h"
#include "unwind/walk.h"

struct sampled_stack {
    const struct walk_frame *frames; /* the leaf first, the kernel's included; at least one */
    size_t count;
    enum ending ending;
    bool is_cut;    /* more of the thread's memory would have taken the walk further */
    bool would_fit; /* it is cut by a page that the kernel could not copy, not by its size */
    const struct frame_place *places; /* of the same frames, or NULL */
    uint64_t last_sp;                 /* in the outermost frame */
    bool lacks_glimpse;               /* it runs an interpreter, whose calls were not read */
};

/* Whether holding the thread would have told more. */
static inline bool sampled_stack_needs_hold(const struct sampled_stack *stack)
{
    return stack->is_cut || stack->lacks_glimpse || stack->ending == ENDING_NO_GOROUTINE;
}
