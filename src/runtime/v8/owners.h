/* Finds the function that a bytecode belongs to. V8 has no pointer in that direction. So whatever
 * may lead to the function is tried, and a function is believed if it has this very bytecode. */
#pragma once

#include "runtime/v8/slots.h"

struct v8_owner {
    uint64_t shared; /* 0 if none was found */
    uint64_t stamp;  /* differs for any other function or bytecode at these addresses */
};

/* In bounded memory. A zeroed one is empty. */
struct v8_owners {
    ID_MAP(struct v8_owner) known; /* by bytecode */
    struct map interpreter;        /* addresses that have proven to be in it */

    /* The last resort is to go through all functions of a script. */
    uint64_t round;          /* the peek's, in which these were */
    struct map searched;     /* scripts */
    ID_MAP(uint64_t) listed; /* their functions, by bytecode */
    uint64_t debt;           /* in functions; each stack pays off a few */
};

void v8_owners_begin_stack(struct v8_owners *owners);

/* For a builtin's frame that has a bytecode where the interpreter would. In any other builtin, that
 * may be left over from an earlier call. */
bool v8_owners_runs_bytecode(struct v8_owners *owners, const struct v8_heap *heap,
                             const struct v8_frame *frame);

/* For a bytecode that the frame runs. */
struct v8_owner v8_owners_find(struct v8_owners *owners, const struct v8_heap *heap,
                               const struct v8_scripts *scripts, const struct v8_frame *frame,
                               uint64_t bytecode);

void v8_owners_deinit(struct v8_owners *owners);
