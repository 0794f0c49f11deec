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

/* What the frame pointer of a compiled function points at. */
enum frame_style {
    FRAME_RECORD,      /* its own saved value; the CFI then follows it */
    FRAME_RECORD_ONLY, /* the same, but the CFI follows the stack pointer if it can */
    FRAME_COPY_OF_SP,  /* where the prologue left the stack pointer */
};

typedef void branch_visitor(void *context, uint64_t address, uint64_t target, bool is_call);
typedef void address_visitor(void *context, uint64_t address, uint64_t taken);

struct decoder {
    const struct arch *arch;
    uint8_t register_count;     /* effects name only the registers below this, and the scratch */
    uint8_t first_extra_column; /* the DWARF number of register ARCH_WALKED_REGISTERS */
    uint8_t instruction_alignment;
    uint8_t function_alignment;    /* the usual one */
    uint8_t red_zone;              /* bytes under the stack pointer that a signal leaves alone */
    uint8_t frame_style;           /* enum frame_style */
    uint16_t least_frame_constant; /* that compilers put in a register to move the stack pointer */
    uint8_t near_branch_reach;     /* in bytes, of the jumps that `guess_far_branches` leaves out */

    /* Decodes the instruction that starts the `size` bytes, of which there is at least one. Bytes
     * that are none give CONTROL_INVALID, with the size to skip. The effects happen in order. */
    void (*decode)(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction, struct effect effects[INSTRUCTION_MAX_EFFECTS]);

    /* Tells of every other direct jump and call in the bytes, by an address inside it, and of bytes
     * that only look like one. NULL where that is not much faster than decoding. */
    void (*guess_far_branches)(const uint8_t *bytes, size_t size, uint64_t address,
                               branch_visitor *visit, void *context);

    /* The same for the instructions that compute an address relative to their own. */
    void (*guess_taken_addresses)(const uint8_t *bytes, size_t size, uint64_t address,
                                  address_visitor *visit, void *context);

    /* The registers that these bytes may change when an instruction that `runs_another` has them
     * run. NULL if there is none such. */
    uint64_t (*clobbered_when_run)(const uint8_t *bytes, size_t size);

    /* The same instruction as the assembler takes it, or NULL. The caller frees it. */
    char *(*print)(const uint8_t *bytes, size_t size, uint64_t address,
                   const struct operand_namer *namer);
};

/* NULL if this build has none for the architecture. */
const struct decoder *decoder_for(const struct arch *arch);

/* Why it has none. The architecture may be NULL. */
const char *decoder_absence(const struct arch *arch);
