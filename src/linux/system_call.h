/* The names of system calls, on any architecture. */
#pragma once

#include "arch/arch.h"

/* Such as "futex", or "system call 999" for a number without a name. The caller frees it. */
char *system_call_name(const struct arch *arch, long number);

bool system_call_is_futex(const struct arch *arch, long number);
