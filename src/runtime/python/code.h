/* From a frame to its function's name, file and line. */
#pragma once

#include "runtime/python/layout.h"

/* The code objects that a glimpse has just met, so that recursion costs little. Zero at first. */
struct python_codes {
    struct python_code {
        uint64_t address, stamp;
    } met[16];
};

/* Sets the call's function, stamp and position. `near` is an address on the stack, by the loop that
 * runs the frame. */
bool python_identify(struct glimpse *glimpse, struct python_codes *codes, uint64_t frame,
                     uint64_t near, struct interpreted_call *call);

/* A call without a function is hidden. */
bool python_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                     struct runtime_frame *frame);
