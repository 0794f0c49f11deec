/* Follows the stack pointer through one of the Go runtime's assembly functions that move it to
 * another stack and back, of which Go's own tables say nothing true. */
#pragma once

#include "arch/decoder.h"
#include "base/range.h"
#include "base/vector.h"

struct go_instruction {
    uint64_t link_address;
    struct instruction is;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
};

/* A function's, in the order of their addresses. */
typedef VECTOR(struct go_instruction) go_instructions;

/* The CFA is undefined where the thread's registers and its present stack do not lead back to the
 * function's frame. */
struct go_frame_rules {
    uint64_t link_address;
    struct rule cfa, return_address;
};

struct go_stack_flow {
    int32_t frame_size; /* from the stack pointer in its body up to that at its entry */
    VECTOR(struct go_frame_rules) rules; /* one for each instruction */
};

void go_stack_flow_init(struct go_stack_flow *flow, const struct arch *arch,
                        const go_instructions *code);
void go_stack_flow_deinit(struct go_stack_flow *flow);

/* For the instruction that starts at the address. False if it has no CFA, or there is none. */
bool go_stack_flow_row(const struct go_stack_flow *flow, const struct arch *arch,
                       uint64_t link_address, struct row *row);
