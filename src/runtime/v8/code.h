/* Finds the code object that holds an address. Its header comes before its instructions, so this
 * looks backward for a word that is the map of such objects. */
#pragma once

#include "base/map.h"
#include "runtime/v8/heap.h"

enum v8_tier {
    V8_BUILTIN,  /* such as a copy of the interpreter's entry */
    V8_OTHER,    /* such as a regular expression */
    V8_BASELINE, /* by Sparkplug */
    V8_MAGLEV,
    V8_TURBOFAN,
};

struct v8_code {
    enum v8_tier tier;
    uint64_t object;
    uint64_t start, size; /* of its instructions */
};

/* Hints from earlier searches, in bounded memory. A zeroed one is empty. */
struct v8_code_finder {
    struct map distances; /* from an address back to the header */
    struct map barren;    /* pages in which no header was found, such as WebAssembly's */
};

/* False if none is found. Unless the caller insists, a search that failed is not made again. */
bool v8_code_find(struct v8_code_finder *finder, const struct v8_heap *heap, uint64_t address,
                  bool insists, struct v8_code *code);

void v8_code_finder_deinit(struct v8_code_finder *finder);
