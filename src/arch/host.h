/* The part of an architecture that touches live registers. Only the host's is compiled. */
#pragma once

#include <sys/types.h>

#include "arch/arch.h"

extern const struct arch *const host_arch;

/* The registers to ask perf_event_open for, as its sample_regs_user. */
extern const uint64_t host_perf_register_mask;

/* Takes the values of those registers, in the order in which a sample has them. */
void host_registers_from_perf(const uint64_t *values, struct registers *registers);

/* The functions below are for a thread in a ptrace stop, and only its tracer may call them. */

/* Also says whether the thread is on its way out of a system call. */
bool host_read_registers(pid_t tid, struct registers *registers, bool *in_system_call);

/* A thread's last system call, as it began. */
struct system_call {
    uint64_t return_address; /* 0 if none was seen */
    uint64_t first_argument;
    bool is_rewound;
};

/* Whether the kernel hides from a tracer what it takes to start a call again. The tracer must then
 * stop the thread at each call, and keep the last. */
extern const bool host_must_watch_calls;

/* If a system call is about to fail with EINTR, has it start again unless a handler runs. The last
 * two arguments matter only if host_must_watch_calls. */
void host_restart_interrupted_call(pid_t tid, struct system_call *call, bool has_handler);
