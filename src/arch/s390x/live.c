#include "arch/live.h"

#include "arch/s390x/s390x.h"

enum { R14 = 14 };

_Static_assert(offsetof(struct registers, known) == 8 && offsetof(struct registers, value) == 16 &&
                   sizeof(struct registers) == 272,
               "entry.S has this layout");

void live_registers_from_context(const ucontext_t *context, struct registers *registers)
{
    const mcontext_t *saved = &context->uc_mcontext;
    uint64_t pc = saved->psw.mask ? saved->psw.addr : saved->gregs[R14]; /* getcontext has none */
    s390x_take_registers(pc, saved->gregs, saved->fpregs.fprs, registers);
}

uint64_t live_return_of_new_context(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[R14];
}
