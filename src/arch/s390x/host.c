#include "arch/host.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <errno.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch/s390x/s390x.h"

enum { KERNEL_ERESTARTNOHAND = 514 }; /* not in the user-space headers */

/* NT_PRSTATUS */
struct general_registers {
    uint64_t psw_mask, psw_address, r[16];
    uint32_t access[16];
    uint64_t original_r2;
};

const struct arch *const host_arch = &arch_s390x;

/* A leaf may keep its caller's general registers in floating-point ones. */
const uint64_t host_perf_register_mask = UINT32_MAX | UINT64_C(1) << PERF_REG_S390_PC;

void host_registers_from_perf(const uint64_t *values, struct registers *registers)
{
    s390x_take_registers(values[PERF_REG_S390_FP15 + 1], values, values + PERF_REG_S390_FP0,
                         registers);
}

static bool transfer(int request, pid_t tid, long set, void *contents, size_t size)
{
    return ptrace(request, tid, set, &(struct iovec){contents, size}) == 0;
}

static bool is_in_system_call(pid_t tid)
{
    uint32_t call = 0;
    return transfer(PTRACE_GETREGSET, tid, NT_S390_SYSTEM_CALL, &call, sizeof call) && call;
}

bool host_read_registers(pid_t tid, struct registers *registers, bool *in_system_call)
{
    struct general_registers user;
    elf_fpregset_t floating;
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &user, sizeof user) ||
        !transfer(PTRACE_GETREGSET, tid, NT_PRFPREG, &floating, sizeof floating))
        return false;
    s390x_take_registers(user.psw_address, user.r, floating.fprs, registers);
    *in_system_call = is_in_system_call(tid);
    return true;
}

const bool host_must_watch_calls = false;

void host_restart_interrupted_call(pid_t tid, struct system_call *call, bool has_handler)
{
    (void)call, (void)has_handler;
    struct general_registers user;
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &user, sizeof user) ||
        !is_in_system_call(tid) || (int64_t)user.r[2] != -EINTR)
        return;
    user.r[2] = -KERNEL_ERESTARTNOHAND;
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &user, sizeof user);
}
