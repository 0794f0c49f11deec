/* Places the calls of a runtime that leaves no anchor on the machine's stack.
 *
 * Such a runtime has a *loop*, a function that runs a group of calls and is entered anew for each
 * callback. Its calls show where each group starts, so groups and the loop's native frames can be
 * paired in order. That is done from the root, because the counts differ at the leaf: a call is
 * pushed before its loop begins, and popped before its loop returns. */
#pragma once

#include "runtime/reader/interpreter.h"

enum { LOOP_MOST_PARTS = 8 };

/* Where a loop and its cold parts start, as link-time addresses. It is empty inside programs. */
struct loop {
    size_t count;
    uint64_t starts[LOOP_MOST_PARTS];
};

void loop_add_function(struct loop *loop, const struct runtime_file *file, uint64_t link_address);

bool loop_is_run_by(const struct loop *loop, const struct native_stack *stack, size_t at);

/* For a loop that has no symbol: the largest function that is two direct calls from an exported
 * one, and the function between them. All is 0 if there is none, as inside programs. */
struct nameless_loop {
    uint64_t link_address, size, caller;
};

struct nameless_loop loop_find_nameless(const struct runtime_file *file, const char *exported);

/* Where a frame's function starts, if it is the runtime's and the stack has it; else 0. */
uint64_t pairing_function_at(const struct native_stack *stack, size_t at);

/* The marks of calls with ANCHOR_UNKNOWN. A reader's own marks come after these. */
enum { PAIRING_GROUP, PAIRING_ROOT, PAIRING_MARKS };

/* Ends the list of a thread whose state was found, with a call whose `function` is 0. It is the
 * anchor of calls that no loop runs, such as the host's call of a native function. */
bool pairing_add_root(struct glimpse *glimpse);

struct pairing {
    const struct native_stack *stack;
    size_t first, end; /* the frames to pair */
    bool (*is_loop)(const void *layout, const struct native_stack *stack, size_t at);
    const void *layout;
    size_t spare_loops;     /* how many may be without a group */
    bool may_outlive_loops; /* the outermost groups, as in a coroutine that has yielded */
};

/* Does the work of `place_calls`. Where the root is missing, the stack is broken anyway, and
 * pairing starts from the leaf. */
bool pairing_place(const struct pairing *pairing, struct glimpsed_call *calls, size_t count);
