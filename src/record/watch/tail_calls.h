/* A function that ends with a jump to the release of a lock has left the stack by then, and its
 * caller would get its blame. But the caller's call instruction still tells what it entered. */
#pragma once

#include "target/images.h"

/* Remembers the calls that it has read. Set `images` and zero the rest. */
struct tail_calls {
    const struct images *images;
    struct map numbers; /* by a hash of image and address */
    VECTOR(struct call_target) targets;
};

/* Finds the function that `caller` called, if that has left the stack by a jump. `callee` is the
 * next frame inward, or NULL for one in another file. */
bool tail_calls_find(struct tail_calls *calls, const struct walk_frame *caller,
                     const struct walk_frame *callee, struct walk_frame *left);

/* Whether its call goes through a pointer that may lead anywhere. */
bool tail_calls_is_indirect(struct tail_calls *calls, const struct walk_frame *caller);

void tail_calls_deinit(struct tail_calls *calls);
