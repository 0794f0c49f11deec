/* What all the x86-64 instructions with one key (see fields.h) have in common.
 *
 * Zydis is the authority on that, but it takes ten times as long over an instruction as cutting the
 * fields does. So it is asked once for each key, and a table remembers the answer. */
#pragma once

#include <stddef.h>

#include "arch/x86_64/fields.h"

/* The operations that inference can follow. The rest only overwrite things. */
enum x86_action {
    X86_INVALID,
    X86_OVERWRITE,
    X86_FILL,
    X86_MOVE,
    X86_MOVE_SIGNED,
    X86_LEA,
    X86_EXCHANGE,
    X86_ADD,
    X86_SUBTRACT,
    X86_AND,
    X86_OR,
    X86_COMPARE,
    X86_PUSH,
    X86_PUSH_OTHER,
    X86_POP,
    X86_POP_OTHER,
    X86_ENTER,
    X86_LEAVE,
    X86_JUMP,
    X86_JUMP_IF_EQUAL,
    X86_JUMP_IF_UNEQUAL,
    X86_JUMP_IF_OTHER,
    X86_CALL,
    X86_RETURN,
    X86_SYSCALL,
    X86_TRAP,
    X86_TRAP_FILL,
};

struct x86_shape {
    uint32_t action : 5;         /* enum x86_action */
    uint32_t immediate_size : 4; /* all the bytes after the fields */
    uint32_t width_log : 2;      /* of the bytes in the first operand, up to a word */
    uint32_t rm_size_log : 4;    /* of the bytes in the operand that ModRM.rm names, rounded down */
    uint32_t displacement_log : 3; /* of the factor of a one-byte displacement */
    uint32_t implicit : 8;         /* a bit for each of rax to rdi that it writes unasked */
    uint32_t writes_reg : 1, writes_rm : 1, writes_vvvv : 1; /* as general registers or memory */
    uint32_t reg_is_first : 1;
    uint32_t is_odd : 1;
};

/* The shape of the instruction that starts the bytes, and that has these fields. */
struct x86_shape x86_shape_of(const uint8_t *bytes, const struct x86_fields *fields);
