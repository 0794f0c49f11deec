/* An instruction as inference sees it: what it does to registers and memory, and where control goes
 * next. Registers go by their DWARF numbers; only those below ARCH_WALKED_REGISTERS appear. */
#pragma once

#include "arch/arch.h"

enum {
    REGISTER_SCRATCH = ARCH_WALKED_REGISTERS, /* holds a value within one instruction */
    REGISTER_NONE,                            /* counts as zero in a sum; unknown when stored */
    INSTRUCTION_MAX_EFFECTS = 20,             /* enough to load or store 16 registers at once */
};

/* SUM stands for base + index * scale + offset. */
enum effect_kind {
    EFFECT_SET,     /* reg = the low `size` bytes of SUM */
    EFFECT_ADDRESS, /* reg = offset, which is an address that the instruction computes */
    EFFECT_MASK,    /* reg = base & offset */
    EFFECT_LOAD,    /* reg = the `size` bytes at SUM */
    EFFECT_STORE,   /* the `size` bytes at SUM = reg */
    EFFECT_COMPARE, /* the next instruction's condition compares reg with base */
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
    uint32_t clobbered; /* a bit for each register that gets an unknown value, after the effects */
    uint8_t size;
    uint8_t control;   /* enum control */
    uint8_t condition; /* enum condition */
    uint8_t effect_count;
    bool is_indirect; /* a jump's or return's effects leave the target in REGISTER_SCRATCH */
    bool is_filler;   /* of the kind that pads between functions and before loops */
    bool is_odd;      /* valid, but so rare in programs that it suggests data */
};

/* Whether control can go on to the instruction after it. */
static inline bool instruction_continues(const struct instruction *instruction)
{
    return instruction->control == CONTROL_NEXT || instruction->control == CONTROL_CALL ||
           instruction->condition != CONDITION_ALWAYS;
}

static inline bool instruction_jumps_directly(const struct instruction *instruction)
{
    return instruction->control == CONTROL_JUMP && !instruction->is_indirect;
}

static inline bool instruction_calls_directly(const struct instruction *instruction)
{
    return instruction->control == CONTROL_CALL && !instruction->is_indirect;
}
