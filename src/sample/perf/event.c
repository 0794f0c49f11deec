#include "sample/perf/event.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/memory.h"
#include "linux/proc.h"

struct perf_event_attr perf_cpu_clock(uint64_t period_ns)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
}

int perf_event_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Returns 0, or the errno. */
static int try_on_self(bool with_kernel)
{
    struct perf_event_attr attr = perf_cpu_clock(MILLISECOND);
    attr.exclude_kernel = !with_kernel;
    AUTO_CLOSE int fd = perf_event_open(&attr, 0, -1);
    return fd < 0 ? errno : 0;
}

struct error *perf_check_access(void)
{
    int code = try_on_self(false);
    long paranoia = 0;
    if (code == 0)
        return NULL;
    if (!proc_kernel_setting("perf_event_paranoid", &paranoia) && code == ENOSYS)
        return error_advise(error_new("this kernel has no perf events"),
                            "use one built with CONFIG_PERF_EVENTS");
    if (code == EACCES && paranoia > 2)
        return error_advise(
            error_new("kernel.perf_event_paranoid is %ld, which forbids perf_event_open", paranoia),
            "run 'sudo sysctl kernel.perf_event_paranoid=2'");
    if (code == EACCES || code == EPERM || code == ENOSYS)
        return error_advise(error_new("perf_event_open is forbidden (%s), most likely by a seccomp "
                                      "filter or security module",
                                      strerror(code)),
                            "in a container, allow it with '--cap-add PERFMON'");
    return error_new("perf_event_open failed: %s", strerror(code));
}

bool perf_may_sample_kernel(void)
{
    return try_on_self(true) == 0;
}

bool perf_may_follow(pid_t tid)
{
    struct perf_event_attr attr = perf_cpu_clock(MILLISECOND);
    AUTO_CLOSE int fd = perf_event_open(&attr, tid, -1);
    return fd >= 0 || (errno != EACCES && errno != EPERM);
}

int perf_event_open_on_cpu(const struct perf_event_attr *attr, int cgroup_fd, int cpu)
{
    return syscall(SYS_perf_event_open, attr, cgroup_fd, cpu, -1,
                   PERF_FLAG_FD_CLOEXEC | (cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP));
}

struct error *perf_check_cpu_access(int cgroup_fd)
{
    struct perf_event_attr attr = perf_cpu_clock(MILLISECOND);
    AUTO_CLOSE int fd = perf_event_open_on_cpu(&attr, cgroup_fd, MAX(sched_getcpu(), 0));
    if (fd >= 0)
        return NULL;
    if (errno == EACCES || errno == EPERM)
        return error_advise(error_new("this user may not sample other users' processes"),
                            "run backstay with sudo; a container needs '--pid host --cap-add "
                            "PERFMON --cap-add SYS_PTRACE'");
    if (cgroup_fd >= 0 && errno == ENOENT)
        return error_advise(
            error_new("the kernel has no perf events for this cgroup"),
            "with cgroups of version 1, give one under /sys/fs/cgroup/perf_event; with version 2, "
            "enable any controller in /sys/fs/cgroup/cgroup.subtree_control");
    return error_from_errno("perf_event_open failed");
}
