/* Holds the caller that a row of generated code has found against the rest of the stack. This needs
 * nothing of that code itself, and so also shows a step by the row of code that was not running. */
#pragma once

#include "target/tasks.h"

struct caller_search {
    struct process *process;
    const struct code_reader *reader;
    struct rule_cache *cache;
    struct row_source source;
    struct memory *memory;
};

/* Whether the call before a return address can have led to generated code. */
bool caller_may_enter_generated(const struct caller_search *search, uint64_t return_address);

/* Whether the frame that starts at `sp` holds another such return address, from which rows lead to
 * the very place of the caller. That is how a skipped caller looks, but a stale address can too. */
bool caller_has_rival(const struct caller_search *search, uint64_t sp, struct frame_place caller);
