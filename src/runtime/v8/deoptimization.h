/* What V8 keeps with optimized code in order to go back to the interpreter. For most calls, that
 * has a *translation*: the frames that the interpreter would have. V8's own backtraces come from
 * it. */
#pragma once

#include "runtime/v8/code.h"

enum { V8_MOST_INLINED = 64 };

/* The code's array of all that; or 0. */
uint64_t v8_deoptimization_data(const struct v8_heap *heap, const struct v8_code *code);

/* The function that was optimized, and one that was inlined, by its index among the literals. Each
 * is a SharedFunctionInfo or 0. */
uint64_t v8_outer_function(const struct v8_heap *heap, uint64_t data);
uint64_t v8_literal_function(const struct v8_heap *heap, uint64_t data, uint32_t index);

/* The offset of the exits at the end of the code. */
uint64_t v8_first_exit(const struct v8_heap *heap, uint64_t data);

struct v8_safepoint {
    uint64_t return_offset;
    int64_t entry; /* of the data; or -1 */
};

/* For the call that returns to the offset. When V8 discards code that is in a call, it changes the
 * return address to that of an exit, so the result may have another. */
struct v8_safepoint v8_find_safepoint(const struct v8_heap *heap, const struct v8_code *code,
                                      uint64_t return_offset);

struct v8_translated_frame {
    int32_t bytecode_offset;
    uint32_t literal; /* its function */
};

/* Gives the frames of an entry, the outermost first, and returns their number; 0 if it cannot. */
size_t v8_translate(const struct v8_heap *heap, uint64_t data, int64_t entry,
                    struct v8_translated_frame frames[V8_MOST_INLINED]);
