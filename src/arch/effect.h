/* An instruction as inference sees it: what it does to registers and memory, and where control goes
 * next. Registers below ARCH_WALKED_REGISTERS go by their DWARF numbers. A decoder may have a few
 * extra ones, for preserved registers with higher numbers. */
#pragma once

#include "arch/arch.h"

enum {
    TRACKED_REGISTERS = ARCH_WALKED_REGISTERS + 8,
    REGISTER_SCRATCH = TRACKED_REGISTERS, /* holds a value within one instruction */
    REGISTER_NONE,                        /* counts as zero in a sum; unknown when stored */
    INSTRUCTION_MAX_EFFECTS = 20,         /* enough to load or store 16 registers at once */
};

/* SUM stands for base + index * scale + offset. */
enum effect_kind {
    EFFECT_SET,     /* reg = the low `size` bytes of SUM */
    EFFECT_ADDRESS, /* reg = offset, which is an address that the instruction computes */
    EFFECT_PAGE,    /* reg = offset, which a later instruction completes to an address */
    EFFECT_MASK,    /* reg = base & offset */
    EFFECT_LOAD,    /* reg = the `size` bytes at SUM */
    EFFECT_STORE,   /* the `size` bytes at SUM = reg */
    EFFECT_COMPARE, /* a condition will compare the low `size` bytes of reg and base + offset */
    EFFECT_SIGN,    /* the address in reg gets the signature `offset` */
};

/* The authentication code in a return address, by its key. */
enum signature {
    SIGNATURE_NONE, /* an effect checks the old one, and removes it */
    SIGNATURE_A,
    SIGNATURE_B,
    SIGNATURE_STRIPPED, /* an effect removes any that there is */
    SIGNATURE_UNKNOWN,
};

struct effect {
    uint8_t kind; /* enum effect_kind */
    uint8_t reg, base, index;
    int8_t scale;
    bool is_signed; /* a value of less than a word is extended with its sign */
    uint16_t size;
    int64_t offset;
};

enum control {
    CONTROL_NEXT,
    CONTROL_JUMP,    /* to the target */
    CONTROL_CALL,    /* its effects leave out what the callee's return undoes */
    CONTROL_RETURN,  /* a jump that is meant to go to the return address */
    CONTROL_TRAP,    /* nothing follows */
    CONTROL_INVALID, /* not an instruction */
};

/* When a jump or return is taken. */
enum condition { CONDITION_ALWAYS, CONDITION_EQUAL, CONDITION_UNEQUAL, CONDITION_OTHER };

struct instruction {
    uint64_t target;    /* of a direct jump or call */
    uint64_t clobbered; /* a bit for each register that gets an unknown value, after the effects */
    uint8_t size;
    uint8_t control;   /* enum control */
    uint8_t condition; /* enum condition */
    uint8_t effect_count;
    bool is_indirect; /* a jump's or return's effects leave the target in REGISTER_SCRATCH */
    bool is_filler;   /* of the kind that pads between functions and before loops */
    bool is_odd : 1;  /* valid, but so rare in programs that it suggests data */
    bool is_system_call : 1;
    bool runs_another; /* its effects leave the address of that one in REGISTER_SCRATCH */
};

static inline uint64_t register_bit(unsigned reg)
{
    return UINT64_C(1) << reg;
}

/* Whether control can go on to the instruction after it. */
static inline bool instruction_continues(const struct instruction *instruction)
{
    return (instruction->control == CONTROL_NEXT) | (instruction->control == CONTROL_CALL) |
           (instruction->condition != CONDITION_ALWAYS);
}

static inline bool instruction_jumps_directly(const struct instruction *instruction)
{
    return instruction->control == CONTROL_JUMP && !instruction->is_indirect;
}

static inline bool instruction_calls_directly(const struct instruction *instruction)
{
    return instruction->control == CONTROL_CALL && !instruction->is_indirect;
}
