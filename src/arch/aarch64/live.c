#include "arch/live.h"

enum { X30 = 30, SP };

_Static_assert(offsetof(struct registers, known) == 8 && offsetof(struct registers, value) == 16 &&
                   sizeof(struct registers) == 272,
               "entry.S has this layout");

void live_registers_from_context(const ucontext_t *context, struct registers *registers)
{
    for (size_t i = 0; i < SP; i++)
        registers->value[i] = context->uc_mcontext.regs[i];
    registers->value[SP] = context->uc_mcontext.sp;
    registers->pc = context->uc_mcontext.pc;
    registers->known = UINT32_MAX;
}

uint64_t live_return_of_new_context(const ucontext_t *context)
{
    return context->uc_mcontext.regs[X30];
}
