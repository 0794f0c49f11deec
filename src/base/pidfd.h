/* Descriptors of processes, which glibc knows of only from 2.36 on. */
#pragma once

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PIDFD_ID_TYPE ((idtype_t)3) /* P_PIDFD, for waitid */

/* Returns -1 and sets errno on failure. */
static inline int pidfd_of(pid_t pid)
{
    return syscall(SYS_pidfd_open, pid, 0);
}
