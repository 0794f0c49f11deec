/* One step of a walk: applies a row to a frame's registers, and gets its caller's. */
#pragma once

#include "arch/arch.h"
#include "unwind/memory.h"

/* Why a walk ended. Only WALK_ROOT means that the stack is whole. */
enum walk_end {
    WALK_ONWARD,      /* it has not: the step worked */
    WALK_ROOT,        /* reached the entry point of a thread */
    WALK_NO_CODE,     /* an interrupted instruction is in no known code */
    WALK_NO_RULE,     /* no source has a row for the address */
    WALK_BAD_RULE,    /* the row cannot be read, or its expression is invalid */
    WALK_NO_REGISTER, /* a rule needs a register whose value is lost */
    WALK_UNREADABLE,  /* a rule needs memory that was not captured */
    WALK_BAD_RETURN,  /* the return address follows no call */
    WALK_NO_PROGRESS, /* the stack pointer did not move toward the root */
    WALK_TOO_DEEP,    /* there are more frames than room for them */
};

/* The frame in which rules are evaluated. */
struct step {
    const struct arch *arch;
    const struct registers *registers;
    struct memory *memory;
    uint64_t load_bias; /* of the frame's code */
};

/* `caller` must not be the step's own registers. Those that cannot be recovered become unknown;
 * only the CFA, the stack pointer and the return address must succeed. */
enum walk_end step_apply(const struct step *step, const struct row *row, struct registers *caller);

static inline enum walk_end step_register(const struct step *step, uint64_t number, uint64_t *value)
{
    return registers_get(step->arch, step->registers, number, value) ? WALK_ONWARD
                                                                     : WALK_NO_REGISTER;
}
