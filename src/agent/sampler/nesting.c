#include "agent/sampler/nesting.h"

#include "agent/sampler/own_stack.h"
#include "arch/host.h"
#include "arch/live.h"
#include "lib/own_memory.h"

enum { FARTHEST_CONTEXT = 512 }; /* from the stack pointer with which a handler starts */

void *volatile nesting_handlers[NSIG];

/* The kernel writes the thread's alternate stack into every context. */
static bool is_sibling(const ucontext_t *other, const ucontext_t *context)
{
    return other->uc_stack.ss_sp == context->uc_stack.ss_sp &&
           other->uc_stack.ss_size == context->uc_stack.ss_size && !other->uc_link;
}

static bool has(const struct registers *registers, size_t number)
{
    return registers->known >> number & 1;
}

/* Whether is_sibling may look there. */
static bool is_readable(const ucontext_t *context, uint64_t address)
{
    uint64_t last = address + offsetof(ucontext_t, uc_stack) + sizeof(stack_t) - 1;
    uint64_t bottom = (uintptr_t)context->uc_stack.ss_sp;
    return (address >= bottom && last - bottom < context->uc_stack.ss_size) ||
           (own_stack_surely_holds(address) && own_stack_surely_holds(last)) ||
           (own_memory_is_readable(address) && own_memory_is_readable(last));
}

/* A handler starts with its signal's number in a register. */
static bool starts_handler(const struct registers *registers)
{
    for (size_t i = 0; registers->pc && i < ARCH_WALKED_REGISTERS; i++)
        if (has(registers, i) && registers->value[i] < NSIG &&
            (uintptr_t)nesting_handlers[registers->value[i]] == registers->pc)
            return true;
    return false;
}

/* And with the address of its context in another. */
static const ucontext_t *beneath_unstarted(const ucontext_t *context,
                                           const struct registers *registers)
{
    if (!starts_handler(registers))
        return NULL;
    for (size_t i = 0; i < ARCH_WALKED_REGISTERS; i++) {
        uint64_t address = registers->value[i];
        if (has(registers, i) && address - registers->value[host_arch->sp] - 1 < FARTHEST_CONTEXT &&
            address % ARCH_WORD_SIZE == 0 && is_readable(context, address) &&
            is_sibling((const ucontext_t *)address, context))
            return (const ucontext_t *)address;
    }
    return NULL;
}

const ucontext_t *nesting_skip_unstarted(const ucontext_t *context, struct registers *registers)
{
    for (int depth = 0;; depth++) {
        live_registers_from_context(context, registers);
        const ucontext_t *beneath = depth < NSIG ? beneath_unstarted(context, registers) : NULL;
        if (!beneath)
            return context;
        context = beneath;
    }
}

/* The first signal's frame is at the top. */
const ucontext_t *nesting_find_entry(const ucontext_t *context, uint64_t sp)
{
    uint64_t bottom = (uintptr_t)context->uc_stack.ss_sp, size = context->uc_stack.ss_size;
    if (sp - bottom >= size)
        return NULL;
    uint64_t highest = bottom + size - offsetof(ucontext_t, uc_mcontext) - sizeof(gregset_t);
    for (uint64_t at = highest & -(uint64_t)ARCH_WORD_SIZE; at >= sp; at -= ARCH_WORD_SIZE)
        if (is_sibling((const ucontext_t *)at, context))
            return (const ucontext_t *)at;
    return NULL;
}
