/* What a sample itself shows of one of V8's frames, without the heap. */
#pragma once

#include "runtime/v8/positions.h"

/* In bytes from the frame pointer. In place of a context, V8's other frames have their type. */
enum {
    V8_SLOT_BUILTIN = 24, /* the function, in a frame that calls one written in C++ */
    V8_SLOT_CONTEXT = -8,
    V8_SLOT_CLOSURE = -16,
    V8_SLOT_ARGUMENT_COUNT = -24,
    V8_SLOT_BYTECODE = -32,
    V8_SLOT_BYTECODE_OFFSET = -40,
};

struct v8_frame {
    const struct native_stack *stack;
    size_t at;
    const struct native_frame *native;
    uint64_t closure; /* 0 unless it looks like a JavaScript function's */
    int32_t offset;   /* in the bytecode, if it also looks like the interpreter's */
};

struct v8_frame v8_frame_at(const struct v8_layout *layout, const struct native_stack *stack,
                            size_t at);

/* 0 unless the frame has a frame pointer of its own, and has pushed that slot. */
uint64_t v8_read_slot(const struct native_stack *stack, size_t at, int offset);

static inline uint64_t v8_slot(const struct v8_frame *frame, int offset)
{
    return v8_read_slot(frame->stack, frame->at, offset);
}

/* 0 if it is not known. */
uint64_t v8_leaf_register(const struct v8_frame *frame, int32_t number);

/* Where the interpreter is in the frame's bytecode. */
int32_t v8_current_offset(const struct v8_heap *heap, const struct v8_frame *frame,
                          uint64_t bytecode);
