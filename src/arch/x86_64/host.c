#include "arch/host.h"

#include <asm/perf_regs.h>

#include "arch/x86_64/x86_64.h"
#include "base/macros.h"

enum { GENERAL_REGISTERS = (1 << X86_64_RIP) - 1 };

const struct arch *const host_arch = &arch_x86_64;

const uint64_t host_perf_register_mask = ((2 << PERF_REG_X86_IP) - 1) | (0xff << PERF_REG_X86_R8);

void host_registers_from_perf(const uint64_t *values, struct registers *registers)
{
    static const uint8_t order[] = {
        X86_64_RAX, X86_64_RBX, X86_64_RCX, X86_64_RDX, X86_64_RSI, X86_64_RDI,
        X86_64_RBP, X86_64_RSP, X86_64_RIP, X86_64_R8,  X86_64_R9,  X86_64_R10,
        X86_64_R11, X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15,
    };
    for (size_t i = 0; i < COUNT_OF(order); i++)
        registers->value[order[i]] = values[i];
    registers->pc = registers->value[X86_64_RIP];
    registers->known = GENERAL_REGISTERS;
}
