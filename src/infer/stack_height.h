/* Follows the stack pointer alone along one path through a callee, to tell whether the caller gets
 * it back as it was. */
#pragma once

#include "infer/state.h"

/* Zeroed, it is that at the entry. */
struct stack_height {
    int64_t offset; /* from the stack pointer at the entry */
    enum { HEIGHT_KNOWN, HEIGHT_COMPUTED, HEIGHT_LOADED } kind;
    bool has_popped_return; /* it has been above the return address */
    bool ends_in_push;
};

/* Passes an instruction. Returns whether that goes back with another stack pointer than the caller
 * had: it pops arguments, or has moved the return address. */
bool stack_height_advance(struct stack_height *height, const struct convention *convention,
                          uint64_t address, const struct instruction *instruction,
                          const struct effect *effects);
