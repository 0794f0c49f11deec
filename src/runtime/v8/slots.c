#include "runtime/v8/slots.h"

enum { MOST_ARGUMENTS = 1 << 20 };

uint64_t v8_read_slot(const struct native_stack *stack, size_t at, int offset)
{
    const struct native_frame *frame = &stack->frames[at];
    uint64_t word = 0;
    if (frame->fp >= frame->sp && frame->fp < frame->end && frame->fp + offset >= frame->sp)
        memory_read(stack->memory, frame->fp + offset, &word, sizeof word);
    return word;
}

uint64_t v8_leaf_register(const struct v8_frame *frame, int32_t number)
{
    const struct registers *registers = frame->stack->registers;
    bool is_known = number >= 0 && number < ARCH_WALKED_REGISTERS && registers->known >> number & 1;
    return is_known ? registers->value[number] : 0;
}

/* The interpreter counts from the tagged address of the bytecode. */
static int32_t as_offset(const struct v8_layout *layout, int64_t distance)
{
    int64_t offset = distance - (layout->bytecode_start - 1);
    return offset >= V8_AT_ENTRY && offset < INT32_MAX ? (int32_t)offset : V8_NO_OFFSET;
}

struct v8_frame v8_frame_at(const struct v8_layout *layout, const struct native_stack *stack,
                            size_t at)
{
    struct v8_frame frame = {stack, at, &stack->frames[at], .offset = V8_NO_OFFSET};
    if (!v8_is_object(v8_slot(&frame, V8_SLOT_CONTEXT)) ||
        !v8_is_object(v8_slot(&frame, V8_SLOT_CLOSURE)) ||
        v8_slot(&frame, V8_SLOT_ARGUMENT_COUNT) - 1 >= MOST_ARGUMENTS)
        return frame;
    frame.closure = v8_slot(&frame, V8_SLOT_CLOSURE);
    uint64_t offset = v8_slot(&frame, V8_SLOT_BYTECODE_OFFSET);
    if (v8_is_object(v8_slot(&frame, V8_SLOT_BYTECODE)) && v8_is_integer(offset))
        frame.offset = as_offset(layout, v8_integer(offset));
    return frame;
}

/* The handler of a bytecode has the offset in a register, and saves it only before a call. */
int32_t v8_current_offset(const struct v8_heap *heap, const struct v8_frame *frame,
                          uint64_t bytecode)
{
    const struct v8_layout *layout = heap->layout;
    if (frame->at > 1 || frame->offset == V8_NO_OFFSET ||
        v8_leaf_register(frame, layout->bytecode_register) != v8_slot(frame, V8_SLOT_BYTECODE))
        return frame->offset;
    int32_t offset =
        as_offset(layout, (int32_t)v8_leaf_register(frame, layout->bytecode_offset_register));
    return offset >= 0 && (uint32_t)offset < v8_length(heap, bytecode) ? offset : frame->offset;
}
