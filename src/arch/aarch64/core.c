/* A thread's registers and system call, as a core has them. */
#include <elf.h>

#include "arch/aarch64/aarch64.h"
#include "base/macros.h"

enum { X8 = 8, SVE_LENGTH_OFFSET = 8, SVC = 0xd4000001 };

/* The status has x0 to x30, sp and pc, which is DWARF's order too. */
void aarch64_read_core_note(const struct arch *arch, uint32_t type, struct cursor note,
                            struct registers *registers)
{
    for (unsigned number = 0; type == NT_PRSTATUS && number <= arch->pc; number++)
        registers_set(arch, registers, number, cursor_u64(&note));
    if (type == NT_ARM_SVE && cursor_take(&note, SVE_LENGTH_OFFSET))
        registers_set(arch, registers, AARCH64_VG, cursor_u16(&note) / ARCH_WORD_SIZE);
}

/* The kernel keeps no number. But it puts a thread whose call is to start again back at the
 * instruction, with its first argument. */
struct system_call aarch64_find_system_call(struct cursor status, const uint8_t *at)
{
    struct cursor code = cursor_over(at - ARCH_CALL_CONTEXT, 2 * ARCH_CALL_CONTEXT, false);
    bool has_returned = cursor_u32(&code) == SVC, will_restart = cursor_u32(&code) == SVC;
    struct system_call call = {NO_SYSTEM_CALL};
    if (!has_returned && !will_restart)
        return call;
    for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = cursor_u64(&status);
    cursor_take(&status, (X8 - COUNT_OF(call.arguments)) * ARCH_WORD_SIZE);
    call.number = cursor_u32(&status) & INT32_MAX;
    call.is_waiting = will_restart || system_call_was_interrupted(call.arguments[0]);
    return call;
}
