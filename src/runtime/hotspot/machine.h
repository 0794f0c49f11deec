/* How HotSpot uses one architecture's registers and stack. */
#pragma once

#include "arch/arch.h"

/* What a frame's caller goes on with, and which Method the interpreter runs in the frame. Each rule
 * is a sum or a load, from the frame's registers. The last is RULE_SAME if there is no such Method.
 */
struct frame_rules {
    struct rule sp, pc, fp, method;
};

struct jvm_machine {
    const struct arch *arch;
    uint8_t bytecode_register;
    int32_t bytecode_slot;     /* where a call saves that, from the frame pointer */
    uint8_t throw_pc_register; /* on the way to a caller's exception handler */

    struct frame_rules called;      /* at a function's first instruction */
    struct frame_rules adapted;     /* at the interpreter's entry, which moves the stack pointer */
    struct frame_rules interpreted; /* once the interpreter has built its frame */
    struct frame_rules linked;      /* in other code that keeps a frame pointer */
    struct frame_rules returned;    /* after a jump to the return address */
    struct frame_rules thrown;      /* after a jump to the caller's exception handler */
    struct frame_rules popped;      /* the same, where only its old slot still shows the address */
};

/* False for an architecture on which HotSpot's frames are not known. */
bool jvm_machine_init(struct jvm_machine *machine, const struct arch *arch, unsigned release);

/* In a whole frame of compiled code. The size includes the return address. */
struct frame_rules jvm_machine_sized_frame(const struct jvm_machine *machine, uint32_t size);

void jvm_machine_make_row(const struct jvm_machine *machine, const struct frame_rules *rules,
                          struct row *row);
