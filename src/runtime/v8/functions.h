/* Functions, by their SharedFunctionInfo: what all closures of one piece of source have in common.
 * Unlike a closure, that is moved only by the rare collections that compact the whole heap. */
#pragma once

#include "runtime/v8/scripts.h"

/* A position in a script, where there is none. */
enum { V8_NO_POSITION = -1, V8_FUNCTION_START = -2 };

/* These take any word, and give a SharedFunctionInfo or 0. */
uint64_t v8_shared_of_closure(const struct v8_heap *heap, uint64_t word);
uint64_t v8_shared_of_feedback(const struct v8_heap *heap, uint64_t word);

/* The bytecode that the word is, or that it leads to; or 0. */
uint64_t v8_as_bytecode(const struct v8_heap *heap, uint64_t word);

/* Both give 0 if it has none. */
uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared);
uint64_t v8_function_script(const struct v8_heap *heap, uint64_t shared);

bool v8_function_is_builtin(const struct v8_heap *heap, uint64_t shared);

/* Tells a function from any other that has had its address. */
uint64_t v8_function_stamp(const struct v8_heap *heap, uint64_t shared);

/* Describes a call that is at the position. False if the function cannot be read. */
bool v8_function_describe(const struct v8_heap *heap, struct v8_scripts *scripts, uint64_t shared,
                          int32_t position, struct runtime_frame *frame);
