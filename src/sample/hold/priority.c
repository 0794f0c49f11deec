#include "sample/hold/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

/* From Linux 6.12 on, a thread that wakes with a shorter slice than the running one's takes its
 * CPU. This is the shortest that the kernel grants. */
static const uint64_t shortest_slice_ns = 100 * MICROSECOND;

/* The kernel's struct sched_attr, which the C library declares only from glibc 2.41 on. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

static bool schedule_as(struct scheduling scheduling)
{
    scheduling.size = sizeof scheduling;
    return syscall(SYS_sched_setattr, 0, &scheduling, 0) == 0;
}

/* The lowest real-time priority is above every ordinary thread, and disturbs no real-time one. */
void hold_priority_claim(struct hold_priority *priority)
{
    struct scheduling usual = {0};
    syscall(SYS_sched_getattr, 0, &usual, sizeof usual, 0);
    *priority = (struct hold_priority){
        .longest_slice_ns = MAX(usual.runtime_ns, 2 * shortest_slice_ns) - shortest_slice_ns,
        .is_real_time = schedule_as((struct scheduling){.policy = SCHED_FIFO, .priority = 1}),
        .wanted_ns = shortest_slice_ns,
    };
    hold_priority_renew(priority);
}

/* The slice grows at once, and shrinks slowly. It stays below the usual one. */
void hold_priority_fit(struct hold_priority *priority, uint64_t run_ns)
{
    uint64_t wanted_ns = MAX(run_ns + run_ns / 2, priority->wanted_ns - priority->wanted_ns / 16);
    priority->wanted_ns = MIN(MAX(wanted_ns, shortest_slice_ns), priority->longest_slice_ns);
}

void hold_priority_renew(struct hold_priority *priority)
{
    uint64_t slice_ns = priority->wanted_ns - priority->wanted_ns % (shortest_slice_ns / 2);
    if (priority->is_real_time || slice_ns == priority->slice_ns)
        return;
    priority->slice_ns = slice_ns;
    schedule_as((struct scheduling){
        .policy = SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0), .runtime_ns = slice_ns});
}
