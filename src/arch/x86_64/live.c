#include "arch/live.h"

#include "arch/x86_64/x86_64.h"
#include "base/macros.h"

_Static_assert(offsetof(struct registers, known) == 8 && offsetof(struct registers, value) == 16 &&
                   sizeof(struct registers) == 280,
               "entry.S has this layout");

void live_registers_from_context(const ucontext_t *context, struct registers *registers)
{
    static const uint8_t places[] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        registers->value[i] = context->uc_mcontext.gregs[places[i]];
    registers->pc = context->uc_mcontext.gregs[REG_RIP];
    registers->known = (1 << COUNT_OF(places)) - 1;
}

/* The return address is in the frame, just under the context. */
void live_divert(ucontext_t *context, const struct live_handler *handler)
{
    enum { TRAP_FLAG = 1 << 8, DIRECTION_FLAG = 1 << 10 };
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RIP] = handler->function;
    registers[REG_RSP] = (greg_t)handler->context - ARCH_WORD_SIZE;
    registers[REG_RDI] = handler->number;
    registers[REG_RSI] = (greg_t)handler->info;
    registers[REG_RDX] = (greg_t)handler->context;
    registers[REG_RAX] = 0;
    registers[REG_EFL] &= ~(TRAP_FLAG | DIRECTION_FLAG);
    context->uc_mcontext.fpregs = NULL; /* which asks for a fresh state */
}

uint64_t live_return_of_new_context(const ucontext_t *context)
{
    return *(const uint64_t *)context->uc_mcontext.gregs[REG_RSP];
}
