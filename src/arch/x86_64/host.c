#include "arch/host.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "arch/x86_64/x86_64.h"
#include "base/macros.h"

enum {
    GENERAL_REGISTERS = (1 << X86_64_RIP) - 1,
    KERNEL_ERESTARTNOHAND = 514, /* not in the user-space headers */
};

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

static bool is_in_system_call(const struct user_regs_struct *user)
{
    return (int64_t)user->orig_rax >= 0;
}

bool host_read_registers(pid_t tid, struct registers *registers, bool *in_system_call)
{
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &user) != 0)
        return false;
    *registers = (struct registers){
        .pc = user.rip,
        .known = GENERAL_REGISTERS,
        .value = {user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp,
                  user.r8, user.r9, user.r10, user.r11, user.r12, user.r13, user.r14, user.r15},
    };
    *in_system_call = is_in_system_call(&user);
    return true;
}

const bool host_must_watch_calls = false;

void host_restart_interrupted_call(pid_t tid, struct system_call *call, bool has_handler)
{
    (void)call, (void)has_handler;
    struct user_regs_struct user;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &user) != 0 || !is_in_system_call(&user) ||
        (int64_t)user.rax != -EINTR)
        return;
    user.rax = -KERNEL_ERESTARTNOHAND;
    ptrace(PTRACE_SETREGS, tid, NULL, &user);
}
