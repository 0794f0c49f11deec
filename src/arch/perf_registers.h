/* The kernel numbers the registers of a sample in an order of its own for each architecture. */
#pragma once

#include "arch/arch.h"

/* Takes the value for one bit of sample_regs_user. Ignores a register that no walk needs. */
void perf_register_set(const struct arch *arch, struct registers *registers, unsigned bit,
                       uint64_t value);
