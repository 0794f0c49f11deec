/* The decoders of machine code, one for each architecture. They are a library of their own, which
 * code that runs inside other programs never links. All of them are safe in any thread. */
#pragma once

#include "arch/effect.h"

/* A number in an instruction. */
struct operand {
    uint64_t field; /* the address of its bytes */
    uint64_t value; /* if it is relative to the instruction, the address that it gives */
    bool is_relative, is_branch;
};

struct operand_namer {
    /* What to write in place of the number, or NULL. The decoder frees it. */
    char *(*name)(void *context, const struct operand *operand);
    void *context;
};

struct decoder {
    const struct arch *arch;
    uint8_t register_count;     /* effects name only the registers below this, and the scratch */
    uint8_t stack_alignment;    /* the CFA is a multiple of this in a call that keeps the ABI */
    uint8_t function_alignment; /* the usual one */
    uint8_t red_zone;           /* bytes under the stack pointer that a signal leaves alone */

    /* Decodes the instruction that starts the `size` bytes, of which there is at least one. Bytes
     * that are none give CONTROL_INVALID, with the size to skip. The effects happen in order. */
    void (*decode)(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction, struct effect effects[INSTRUCTION_MAX_EFFECTS]);

    /* The same instruction as the assembler takes it, or NULL if it is none. The caller frees it.
     */
    char *(*print)(const uint8_t *bytes, size_t size, uint64_t address,
                   const struct operand_namer *namer);
};

/* NULL if this build has none for the architecture. */
const struct decoder *decoder_for(const struct arch *arch);
