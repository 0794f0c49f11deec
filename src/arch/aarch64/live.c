#include "arch/live.h"

#include "arch/aarch64/aarch64.h"
#include "arch/host_traits.h"

enum { X30 = 30, SP };

_Static_assert(offsetof(struct registers, known) == 8 && offsetof(struct registers, value) == 16 &&
                   sizeof(struct registers) == 280,
               "entry.S has this layout");

/* The kernel puts a list of records after the general registers. One has the length that the
 * interrupted code had, which in streaming mode is not the handler's. Without it, as after
 * getcontext or if the record is too large for this list, the length is the thread's. */
static uint64_t vector_length_in(const mcontext_t *saved)
{
    struct sve_context record;
    for (size_t at = 0; at + sizeof record <= sizeof saved->__reserved; at += record.head.size) {
        memcpy(&record, saved->__reserved + at, sizeof record);
        if (record.head.magic == SVE_MAGIC)
            return record.vl / ARCH_WORD_SIZE;
        if (!record.head.size)
            break;
    }
    return host_vector_length();
}

void live_registers_from_context(const ucontext_t *context, struct registers *registers)
{
    for (size_t i = 0; i < SP; i++)
        registers->value[i] = context->uc_mcontext.regs[i];
    registers->value[SP] = context->uc_mcontext.sp;
    registers->pc = context->uc_mcontext.pc;
    registers->known = UINT32_MAX;
    if (host_has_vector_length())
        registers_set(&arch_aarch64, registers, AARCH64_VG,
                      vector_length_in(&context->uc_mcontext));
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
