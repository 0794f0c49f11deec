#include "arch/host.h"

#include <asm/perf_regs.h>
#include <string.h>

#include "arch/aarch64/aarch64.h"

const struct arch *const host_arch = &arch_aarch64;

/* Not VG: Linux refuses it for software events, such as its clock. A walk deduces it. */
const uint64_t host_perf_register_mask = (UINT64_C(2) << PERF_REG_ARM64_PC) - 1;

/* A sample has x0 to x30, sp and pc, in DWARF's order. */
void host_registers_from_perf(const uint64_t *values, struct registers *registers)
{
    memcpy(registers->value, values, ARCH_WALKED_REGISTERS * sizeof *values);
    registers->pc = values[PERF_REG_ARM64_PC];
    registers->known = UINT32_MAX;
}
