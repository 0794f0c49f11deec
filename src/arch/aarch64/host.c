#include "arch/host.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "arch/aarch64/aarch64.h"

enum { SVC_SIZE = 4, CALL_NUMBER = 8 };

static const uint32_t svc = 0xd4000001;

const struct arch *const host_arch = &arch_aarch64;

const uint64_t host_perf_register_mask = (UINT64_C(2) << PERF_REG_ARM64_PC) - 1;

/* Samples and ptrace both have x0 to x30, sp and pc, in DWARF's order. */
void host_registers_from_perf(const uint64_t *values, struct registers *registers)
{
    memcpy(registers->value, values, sizeof registers->value);
    registers->pc = values[PERF_REG_ARM64_PC];
    registers->known = UINT32_MAX;
}

static bool transfer(int request, pid_t tid, struct user_regs_struct *user)
{
    return ptrace(request, tid, NT_PRSTATUS, &(struct iovec){user, sizeof *user}) == 0;
}

/* The kernel forgets the call before the stop, so this looks for one that can unblock signals. */
static bool is_in_system_call(pid_t tid, const struct user_regs_struct *user)
{
    uint64_t number = user->regs[CALL_NUMBER];
    if (number != SYS_rt_sigprocmask && number != SYS_rt_sigsuspend && number != SYS_ppoll &&
        number != SYS_pselect6 && number != SYS_epoll_pwait && number != SYS_epoll_pwait2)
        return false;
    uint64_t pair = ptrace(PTRACE_PEEKTEXT, tid, user->pc - SVC_SIZE, NULL);
    return (uint32_t)pair == svc || pair >> 32 == svc; /* it may be set to start again */
}

bool host_read_registers(pid_t tid, struct registers *registers, bool *in_system_call)
{
    struct user_regs_struct user;
    if (!transfer(PTRACE_GETREGSET, tid, &user))
        return false;
    host_registers_from_perf((const uint64_t *)&user, registers);
    *in_system_call = is_in_system_call(tid, &user);
    return true;
}

/* The result has overwritten the first argument. */
const bool host_must_watch_calls = true;

void host_restart_interrupted_call(pid_t tid, struct system_call *call, bool has_handler)
{
    struct user_regs_struct user;
    if (call->is_rewound != has_handler || !transfer(PTRACE_GETREGSET, tid, &user))
        return;
    if (has_handler && user.pc == call->return_address - SVC_SIZE) {
        user.pc += SVC_SIZE; /* a second signal has come, which does interrupt the call */
        user.regs[0] = -EINTR;
    } else if (!has_handler && user.pc == call->return_address && (int64_t)user.regs[0] == -EINTR) {
        user.pc -= SVC_SIZE;
        user.regs[0] = call->first_argument;
    } else {
        return;
    }
    call->is_rewound = !has_handler;
    transfer(PTRACE_SETREGSET, tid, &user);
}
