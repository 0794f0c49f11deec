/* What /proc says about the kernel and about a thread. A thread that is gone gives false. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "arch/arch.h"
#include "base/error.h"
#include "base/range.h"
#include "linux/mapping.h"

/* Whether it is mounted, and numbers processes as this process does. */
bool proc_is_ours(void);

/* Fails if it is not, for an option that needs it. */
MUST_CHECK struct error *proc_require_ours(const char *option);

/* The number in /proc/sys/kernel/NAME. */
bool proc_kernel_setting(const char *name, long *value);

/* How far this process's time namespace has set CLOCK_MONOTONIC ahead of the kernel's. */
int64_t proc_clock_offset_ns(void);

/* Reads the start of /proc/PID/task/TID/NAME, or with a `tid` of 0 that of /proc/PID/NAME. */
bool proc_read_text(pid_t pid, pid_t tid, const char *name, char *text, size_t room);

struct proc_task {
    char name[16];
    char state; /* as ps shows it */
    bool is_kernel_thread;
    bool is_ending; /* it is in its exit, or past it */
    pid_t parent;
    uint64_t resident_bytes;
    uint64_t user_ns, kernel_ns; /* to the kernel's tick */
    uint64_t age_ns;
};

/* With a `tid` of 0, the times are those of the whole process. */
bool proc_read_task(pid_t pid, pid_t tid, struct proc_task *task);

static inline bool proc_task_has_ended(const struct proc_task *task)
{
    return task->state == 'Z' || task->state == 'X';
}

/* Where a thread sleeps. */
struct proc_wait {
    struct system_call call;
    uint64_t sp, pc;
};

enum proc_look { PROC_ASLEEP, PROC_RUNNING, PROC_FORBIDDEN };

/* Unless the thread is asleep, it has no call and its registers are 0. */
enum proc_look proc_read_wait(pid_t pid, pid_t tid, struct proc_wait *wait);

/* The list ends with a 0, and the caller frees it. */
pid_t *proc_list_threads(pid_t pid);

/* Any of them that has not ended, or 0. The first may have, and /proc then shows no memory for it.
 */
pid_t proc_living_thread(pid_t pid);

/* The last number on the line of /proc/TID/status with that label. */
bool proc_status_number(pid_t tid, const char *label, long *value);

struct proc_status {
    uint64_t switches; /* off a CPU, for whatever reason */
    bool is_running;
    pid_t inner_tid; /* in its own PID namespace; 0 if the kernel has none */
};

bool proc_read_status(pid_t pid, pid_t tid, struct proc_status *status);

/* Whether a signal for the whole process waits to be delivered. */
bool proc_has_pending_signal(pid_t pid, int signal_number);

/* Visits each mapping of the thread's process, in the order of addresses. */
void proc_each_mapping(pid_t tid, mapping_visitor *visit, void *context);

/* The mapping that has the address, or else the next one up, as for a stack that has yet to grow to
 * it. Empty if there is none. */
struct range proc_mapping_from(pid_t tid, uint64_t address);

enum proc_access {
    PROC_READABLE,
    PROC_ABSENT,
    PROC_DENIED, /* as where Yama allows reading only descendants */
    PROC_GONE,
};

/* Tries to read one byte of another process's memory. */
enum proc_access proc_probe(pid_t tid, uint64_t address);

/* Reads another process's memory, as far as it is there. Returns how many bytes that is. */
size_t proc_read_memory(pid_t tid, uint64_t address, void *out, size_t size);

/* The same for several pieces, which it puts one after the other. */
size_t proc_gather_memory(pid_t tid, const struct iovec *pieces, size_t count, void *out);
