#include "arch/live.h"

#include "arch/s390x/s390x.h"

enum { R14 = 14, R15 };

_Static_assert(offsetof(struct registers, known) == 8 && offsetof(struct registers, value) == 16 &&
                   sizeof(struct registers) == 280,
               "entry.S has this layout");

void live_registers_from_context(const ucontext_t *context, struct registers *registers)
{
    const mcontext_t *saved = &context->uc_mcontext;
    uint64_t pc = saved->psw.mask ? saved->psw.addr : saved->gregs[R14]; /* getcontext has none */
    s390x_take_registers(pc, saved->gregs, saved->fpregs.fprs, registers);
}

/* The frame starts with a save area and room for an instruction. */
void live_divert(ucontext_t *context, const struct live_handler *handler)
{
    enum { BEFORE_INFO = 160 + 8 };
    mcontext_t *saved = &context->uc_mcontext;
    saved->psw.addr = handler->function;
    saved->gregs[2] = handler->number;
    saved->gregs[3] = (uintptr_t)handler->info;
    saved->gregs[4] = (uintptr_t)handler->context;
    saved->gregs[R14] = handler->return_address;
    saved->gregs[R15] = (uintptr_t)handler->info - BEFORE_INFO;
}

uint64_t live_return_of_new_context(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[R14];
}
