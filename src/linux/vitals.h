/* What the kernel tells of a whole process: who it is, what it has used, and how it ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Of all its threads, living and dead, to the nanosecond. It can be had until it is reaped. */
bool vitals_cpu_ns(pid_t pid, uint64_t *cpu_ns);

/* Its largest resident size since its last exec. 0 once it has given up its memory. */
uint64_t vitals_peak_bytes(pid_t pid);

/* Its arguments as they would be typed, or the title that it has written over them. NULL if it has
 * none, as in the middle of an exec. The caller frees it. */
char *vitals_command_line(pid_t pid);

/* As /proc/PID/cgroup names it, or NULL. The caller frees it. */
char *vitals_cgroup(pid_t pid);

bool vitals_has_ended(int pidfd);

/* As a shell gives it, or -1 if the kernel does not tell. It tells of a child of this process, and
 * from Linux 6.15 on of any process that has been reaped. */
int vitals_exit_status(int pidfd);

/* The time that all CPUs together have worked since the machine started. */
uint64_t vitals_machine_busy_ns(void);
