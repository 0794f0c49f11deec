#include "linux/system_call.h"

#include <linux/audit.h>
#include <seccomp.h>

#include "base/memory.h"

static uint32_t token_of(const struct arch *arch)
{
    return arch->elf_machine | __AUDIT_ARCH_64BIT | (arch->big_endian ? 0 : __AUDIT_ARCH_LE);
}

char *system_call_name(const struct arch *arch, long number)
{
    return seccomp_syscall_resolve_num_arch(token_of(arch), number)
               ?: xformat("system call %ld", number);
}

bool system_call_is_futex(const struct arch *arch, long number)
{
    return number == seccomp_syscall_resolve_name_arch(token_of(arch), "futex");
}
