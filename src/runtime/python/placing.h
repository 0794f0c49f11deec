/* Holds a glimpse against the native stack, in the recorder. */
#pragma once

#include "runtime/python/layout.h"

/* The interpreter's `place_calls`. A call is marked if its anchor is a guess. */
bool python_place_calls(const void *layout, const struct native_stack *stack,
                        struct glimpsed_call *calls, size_t count);
