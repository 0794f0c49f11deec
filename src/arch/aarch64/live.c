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

void live_divert(ucontext_t *context, const struct live_handler *handler)
{
    enum { BRANCH_TYPE = 3 << 10 };
    mcontext_t *saved = &context->uc_mcontext;
    saved->pc = handler->function;
    saved->sp = (uintptr_t)handler->info;
    saved->regs[0] = handler->number;
    saved->regs[1] = (uintptr_t)handler->info;
    saved->regs[2] = (uintptr_t)handler->context;
    saved->regs[X30] = handler->return_address;
    saved->pstate &= ~(uint64_t)BRANCH_TYPE;
}

uint64_t live_return_of_new_context(const ucontext_t *context)
{
    return context->uc_mcontext.regs[X30];
}
