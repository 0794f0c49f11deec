/* From a place in bytecode or machine code to a position in the source, by V8's own tables. */
#pragma once

#include "runtime/v8/deoptimization.h"
#include "runtime/v8/functions.h"

struct v8_call {
    uint64_t shared;
    int32_t position;
};

/* The calls that one frame runs, the innermost first. */
struct v8_calls {
    size_t count;
    struct v8_call items[V8_MOST_INLINED];
};

/* The offset before a function's first bytecode, and one that is not known. */
enum { V8_AT_ENTRY = -1, V8_NO_OFFSET = -2 };

int32_t v8_bytecode_position(const struct v8_heap *heap, uint64_t bytecode, int32_t offset);

/* The offset of the bytecode that Sparkplug has compiled to the address. The sizes are the bytes of
 * the layout's `bytecode_sizes`. */
int32_t v8_baseline_offset(const struct v8_heap *heap, const struct v8_code *code,
                           const struct buffer *sizes, uint64_t address);

/* Or 0. */
uint64_t v8_baseline_bytecode(const struct v8_heap *heap, const struct v8_code *code);

/* Tells optimized code from any other that has had its address. 0 if it cannot be read. */
uint64_t v8_optimized_stamp(const struct v8_heap *heap, const struct v8_code *code);

/* False if they cannot be read. */
bool v8_optimized_calls(const struct v8_heap *heap, const struct v8_code *code,
                        struct code_address address, struct v8_calls *calls);
