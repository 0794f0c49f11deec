/* A code object of 3.10 has only its plain name, and its frame does not lead to its function. But
 * the C code that called the function or resumed the generator still needs that object, and so has
 * saved its address on the stack, near the loop's frame. Any live function or generator with this
 * very code tells the qualified name, so a wrong guess at a word of the stack does no harm. */
#pragma once

#include "runtime/python/layout.h"

/* Returns the string, or 0. It searches around the anchor unless it has found the object before. */
uint64_t python_qualified_name(struct glimpse *glimpse, uint64_t code, uint64_t anchor);
