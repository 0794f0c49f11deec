/* The events that backstay opens with perf_event_open(2), and what to do if it is refused. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* A disabled event that samples every `period_ns` of CPU time, in user mode only. */
struct perf_event_attr perf_cpu_clock(uint64_t period_ns);

/* Returns a descriptor, or -1 with errno set. `cpu` may be -1 for any. */
int perf_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu);

/* Fails, with the cause and the remedy, if this user may not sample a process of their own. */
MUST_CHECK struct error *perf_check_access(void);

bool perf_may_sample_kernel(void);

/* False if the kernel forbids this user to sample that thread. */
bool perf_may_follow(pid_t tid);

/* Like perf_event_open, for whatever runs on the CPU: anything, if `cgroup_fd` is -1. */
int perf_event_open_on_cpu(const struct perf_event_attr *attr, int cgroup_fd, int cpu);

/* Fails, with the cause and the remedy, if this user may not open such an event. */
MUST_CHECK struct error *perf_check_cpu_access(int cgroup_fd);
