/* Finds the class of each method in JavaScript source. V8 keeps no link from a method to its class:
 * its own backtraces name the type of `this`, which may be a subclass, and which is not kept for an
 * inlined call. */
#pragma once

#include "base/string_pool.h"

/* A zeroed one is empty. */
struct js_classes {
    struct map names; /* their numbers in the pool, by where a member's parameters open */
    struct string_pool pool;
};

/* Finds none unless all brackets match, which shows that the text was understood. */
void js_classes_find(struct js_classes *classes, const uint16_t *text, uint32_t length);

/* For the function whose `(` is at the position. NULL if it is no member of a class with a name. */
const char *js_classes_owner(const struct js_classes *classes, uint32_t position);

void js_classes_deinit(struct js_classes *classes);

static inline bool js_ends_line(uint16_t unit)
{
    return unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029;
}
