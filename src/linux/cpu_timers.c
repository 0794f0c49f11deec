#include "linux/cpu_timers.h"

#include <string.h>

#include "arch/host_traits.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"
#include "binary/names/running_kernel.h"

static bool has_tickless_processors(void)
{
    AUTO_FCLOSE FILE *list = fopen("/sys/devices/system/cpu/nohz_full", "re");
    unsigned first;
    return list && fscanf(list, "%u", &first) == 1;
}

/* CONFIG_POSIX_CPU_TIMERS_TASK_WORK. Containers lack the kernel's configuration, but anyone may
 * read the names of its functions. */
static bool fires_on_return(void)
{
    AUTO_FCLOSE FILE *list = fopen(RUNNING_KERNEL_LIST, "re");
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; list && getline(&line, &room, list) > 0;)
        if (strstr(line, " posix_cpu_timers_work"))
            return true;
    return false;
}

bool cpu_timers_may_interrupt_calls(void)
{
    return (HOST_HAS_EXACT_USER_TIME || has_tickless_processors()) && !fires_on_return();
}

struct error *cpu_timers_check_harmless(void)
{
    if (!cpu_timers_may_interrupt_calls())
        return NULL;
    return error_advise(
        error_new(
            "on this kernel, the signal sampler can make a wait such as poll fail with EINTR"),
        "if the program retries such calls, ask for it with '--sampler signal'");
}

/* The kernel's numbers for the kinds of a process's clock. */
enum clock_kind { TICKS, USER_TICKS, EXACT };

struct cpu_timers_process {
    pid_t pid;
    uint64_t round, exact_ns;
    int64_t drift_ns, corrected_ns;
};

/* 0 if the process is gone. */
static uint64_t read_clock(pid_t pid, enum clock_kind kind)
{
    struct timespec time = {0};
    clock_gettime(~(unsigned)pid << 3 | kind, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* Only the sum of user time and kernel time is known exactly, so it is split as the ticks fell. */
static void look_at(struct cpu_timers_drift *drift, struct cpu_timers_process *process)
{
    double user_ns = read_clock(process->pid, USER_TICKS),
           ticked_ns = read_clock(process->pid, TICKS);
    uint64_t exact_ns = read_clock(process->pid, EXACT);
    if (!ticked_ns || exact_ns <= process->exact_ns)
        return;
    drift->cpu_ns += exact_ns - process->exact_ns;
    process->exact_ns = exact_ns;
    process->drift_ns = user_ns * (exact_ns / ticked_ns - 1);
}

/* A sample changes by half at most, so that no one stack takes the blame for a long while. */
uint64_t cpu_timers_correct(struct cpu_timers_drift *drift, pid_t pid, uint64_t round,
                            uint64_t periods, uint64_t period_ns)
{
    if (pid <= 0)
        return periods;
    struct cpu_timers_process *process =
        id_map_intern(&drift->processes, pid, (struct cpu_timers_process){pid, round - 1});
    if (process->round != round)
        look_at(drift, process);
    process->round = round;
    int64_t most = (periods + 1) / 2;
    int64_t due = (process->drift_ns - process->corrected_ns) / (int64_t)period_ns;
    int64_t change = MAX(-most, MIN(due, most));
    process->corrected_ns += change * (int64_t)period_ns;
    return periods + change;
}

void cpu_timers_forget(struct cpu_timers_drift *drift, pid_t pid)
{
    id_map_remove(&drift->processes, pid);
}

void cpu_timers_drift_deinit(struct cpu_timers_drift *drift)
{
    id_map_deinit(&drift->processes);
}
