#include "arch/host.h"

#include <asm/perf_regs.h>

#include "arch/s390x/s390x.h"

const struct arch *const host_arch = &arch_s390x;

/* A leaf may keep its caller's general registers in floating-point ones. */
const uint64_t host_perf_register_mask = UINT32_MAX | UINT64_C(1) << PERF_REG_S390_PC;

void host_registers_from_perf(const uint64_t *values, struct registers *registers)
{
    s390x_take_registers(values[PERF_REG_S390_FP15 + 1], values, values + PERF_REG_S390_FP0,
                         registers);
}
