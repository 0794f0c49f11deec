/* A thread's registers and system call, as a core has them. */
#include <elf.h>

#include "arch/s390x/s390x.h"
#include "base/macros.h"

/* The status has the PSW, r0 to r15, the access registers, and r2 as it was before a call. */
enum { PSW_ADDRESS = 1, R0, R1, R2, FIRST_R2 = R0 + 16 + 8, SVC = 0x0a, F0 = 16 };

/* Compilers keep general registers in floating-point ones. Those follow a word of control bits. */
void s390x_read_core_note(const struct arch *arch, uint32_t type, struct cursor note,
                          struct registers *registers)
{
    if (type == NT_PRSTATUS)
        registers->pc = cursor_word_at(note, PSW_ADDRESS);
    for (size_t i = 0; i < COUNT_OF(s390x_float_order); i++) {
        if (type == NT_PRSTATUS)
            registers_set(arch, registers, i, cursor_word_at(note, R0 + i));
        else if (type == NT_FPREGSET)
            registers_set(arch, registers, F0 + i, cursor_word_at(note, 1 + s390x_float_order[i]));
    }
}

/* The number is in the instruction, or else in r1. */
struct system_call s390x_find_system_call(struct cursor status, const uint8_t *at)
{
    struct system_call call = {NO_SYSTEM_CALL};
    if (at[-2] != SVC)
        return call;
    call.number = at[-1] ?: (uint16_t)cursor_word_at(status, R1);
    call.is_waiting = system_call_was_interrupted(cursor_word_at(status, R2));
    for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = cursor_word_at(status, i ? R2 + i : FIRST_R2);
    return call;
}
