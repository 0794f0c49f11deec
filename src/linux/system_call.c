#include "linux/system_call.h"

#include <linux/audit.h>
#include <seccomp.h>

#include "base/memory.h"

char *system_call_name(const struct arch *arch, long number)
{
    uint32_t token =
        arch->elf_machine | __AUDIT_ARCH_64BIT | (arch->big_endian ? 0 : __AUDIT_ARCH_LE);
    return seccomp_syscall_resolve_num_arch(token, number) ?: xformat("system call %ld", number);
}
