/* The part of an architecture that touches live registers. Only the host's is compiled. */
#pragma once

#include "arch/arch.h"

extern const struct arch *const host_arch;

/* The registers to ask perf_event_open for, as its sample_regs_user. */
extern const uint64_t host_perf_register_mask;

/* Takes the values of those registers, in the order in which a sample has them. */
void host_registers_from_perf(const uint64_t *values, struct registers *registers);
