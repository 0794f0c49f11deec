#include "linux/cpu_timers.h"

#include <string.h>

#include "arch/host_traits.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"
#include "binary/names/running_kernel.h"
#include "linux/proc.h"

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

/* A thread's exact clock is dear to read, so that is done after so much of its time. */
static const uint64_t thread_look_interval_ns = 40 * MILLISECOND;

struct timed_thread {
    uint64_t round;
    uint64_t sampled_ns, next_look_ns; /* by what its samples are worth */
    int64_t room_ns;                   /* what it has run beyond that */
};

struct cpu_timers_process {
    pid_t pid;
    uint64_t round, exact_ns;
    int64_t drift_ns, corrected_ns;
    int64_t misplaced_ns; /* ticks that one of its threads got for time that it did not run */
    int64_t missed_ns;    /* its part of the sum */
    ID_MAP(struct timed_thread) threads;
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
    drift->missed_ns -= process->missed_ns;
    process->missed_ns = MAX(process->drift_ns + process->misplaced_ns, 0);
    drift->missed_ns += process->missed_ns;
}

/* Only /proc tells another process what a thread has run. */
static void look_at_thread(struct timed_thread *thread, pid_t pid, pid_t tid)
{
    char text[80];
    thread->next_look_ns = thread->sampled_ns + thread_look_interval_ns;
    uint64_t exact_ns =
        proc_read_text(pid, tid, "schedstat", text, sizeof text) ? strtoull(text, NULL, 10) : 0;
    if (exact_ns)
        thread->room_ns = exact_ns - thread->sampled_ns;
}

/* A sample changes by half at most, so that no one stack takes the blame for a long while. Only a
 * thread that has been given more than it ran can lose more. */
uint64_t cpu_timers_correct(struct cpu_timers_drift *drift, pid_t pid, pid_t tid, uint64_t round,
                            uint64_t periods, uint64_t period_ns)
{
    if (pid <= 0)
        return periods;
    struct cpu_timers_process *process =
        id_map_intern(&drift->processes, pid, (struct cpu_timers_process){pid, round - 1});
    struct timed_thread *thread =
        id_map_intern(&process->threads, tid, (struct timed_thread){round - 1});
    thread->sampled_ns += periods * period_ns;
    if (process->round != round)
        look_at(drift, process);
    if (thread->round != round && thread->sampled_ns >= thread->next_look_ns)
        look_at_thread(thread, pid, tid);
    process->round = thread->round = round;

    int64_t each_ns = period_ns, most = (periods + 1) / 2;
    int64_t due = (process->drift_ns - process->corrected_ns) / each_ns;
    int64_t spread = MAX(-most, MIN(due, most));
    int64_t change = MAX(-(int64_t)periods, MIN(spread, thread->room_ns / each_ns));
    process->misplaced_ns += (MIN(spread, 0) - MIN(change, 0)) * each_ns;
    process->corrected_ns += change * each_ns;
    thread->sampled_ns += change * each_ns;
    thread->room_ns -= change * each_ns;
    return periods + change;
}

void cpu_timers_forget_thread(struct cpu_timers_drift *drift, pid_t pid, pid_t tid)
{
    struct cpu_timers_process *process = id_map_find(&drift->processes, pid);
    if (process)
        id_map_remove(&process->threads, tid);
}

void cpu_timers_forget(struct cpu_timers_drift *drift, pid_t pid)
{
    struct cpu_timers_process *process = id_map_find(&drift->processes, pid);
    if (process)
        id_map_deinit(&process->threads);
    id_map_remove(&drift->processes, pid);
}

void cpu_timers_drift_deinit(struct cpu_timers_drift *drift)
{
    VECTOR_EACH(process, &drift->processes)
        id_map_deinit(&process->threads);
    id_map_deinit(&drift->processes);
}
