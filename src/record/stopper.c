#include "record/stopper.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "arch/host.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "record/perf/ring.h"
#include "record/proc.h"

#define WAKE_SIGNAL SIGRTMIN

enum {
    RUN_TIME_PER_STOP_TIME = 24,
    MOST_PERIODS_PER_STOP = 1000,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80, /* no signal, so harmless if backstay dies in it */
    MOST_RECENT_DELAYS = 2,            /* in 64 stops */
};

/* Waking a thread takes microseconds on bare metal, and hundreds of them on an idle virtual CPU.
 * A longer wait is one for a busy CPU, which the program would have had to share anyway. */
static const uint64_t usual_wake_ns = 30 * MICROSECOND, longest_wake_ns = 400 * MICROSECOND;

/* The event that causes the stops of one metric. */
struct trigger {
    int fd;
    uint16_t metric;
    bool is_clock;
    struct perf_ring times; /* of its signals; without `control` if no memory was left */
};

struct stopper {
    pid_t tid;
    const struct counters *counters;
    uint64_t period_ns;
    struct event_handler handler;
    pthread_t tracer;
    struct trigger triggers[COUNTERS_MAX];
    size_t trigger_count;
    uint64_t usual_stop_ns;
    struct system_call call;
    uint64_t recent_delays; /* a bit for each of the last stops that was put off */
    _Atomic enum stopper_state state;
    _Atomic uint64_t working_since_ns;
    atomic_uint periods;
    atomic_bool is_dismissed;
    struct proc_window window;
};

/* A hardware counter cannot be a trigger: its interrupt may come late, in a system call, which the
 * signal would then cut short. So the clock stands in for cycles. And whoever gives a period wants
 * just those samples. */
bool stopper_serves(const struct counter *counter)
{
    return counter->kind != COUNTER_HARDWARE && counter->kind != COUNTER_SCHEDULER &&
           counter->kind != COUNTER_WALL && !counter->period && !counter->skips_user;
}

/* How long it took from the event's signal to the tracer's waking. */
static uint64_t time_to_wake(struct perf_ring *ring, uint64_t woken_ns)
{
    uint64_t wake_ns = usual_wake_ns;
    if (!ring->control)
        return wake_ns;
    for (perf_ring_begin(ring); ring->tail < ring->head; ring->tail += perf_ring_header(ring).size)
        if (perf_ring_header(ring).type == PERF_RECORD_SAMPLE)
            wake_ns = woken_ns - perf_ring_time(ring, sizeof(struct perf_event_header));
    perf_ring_release(ring);
    return MIN(wake_ns, longest_wake_ns);
}

/* The interval varies, so that stops keep in step neither with the program nor with its samples. */
static void schedule_stops(struct stopper *stopper, const struct trigger *trigger,
                           uint64_t last_stop_ns)
{
    /* One slow stop, as when a binary had to be read, says little about the next. */
    last_stop_ns = MIN(last_stop_ns, 2 * stopper->usual_stop_ns);
    stopper->usual_stop_ns = (7 * stopper->usual_stop_ns + last_stop_ns) / 8;
    uint64_t interval_ns =
        MAX(stopper->usual_stop_ns * RUN_TIME_PER_STOP_TIME * stopper->trigger_count,
            stopper->period_ns);
    stopper->periods = MIN(howmany(interval_ns, stopper->period_ns), MOST_PERIODS_PER_STOP);
    interval_ns += (hash_number(clock_now_ns()) >> 32) % (interval_ns / 2) - interval_ns / 4;
    uint64_t period_or_hertz = trigger->is_clock ? interval_ns : MAX(SECOND / interval_ns, 1);
    ioctl(trigger->fd, PERF_EVENT_IOC_PERIOD, &period_or_hertz);
}

static void take_sample(struct stopper *stopper, struct trigger *trigger)
{
    struct event event = {EVENT_CAPTURE, clock_now_ns(), .tid = stopper->tid};
    /* The signal is sent in user mode. If it arrives in a system call, it has waited for that. */
    bool is_delayed;
    if (!host_read_registers(stopper->tid, &event.capture.registers, &is_delayed))
        return;
    stopper->recent_delays = stopper->recent_delays << 1 | is_delayed;
    if (__builtin_popcountll(stopper->recent_delays) > MOST_RECENT_DELAYS)
        stopper->state = STOPPER_HINDERED;
    event.capture.kind = is_delayed ? CAPTURE_NO_REGISTERS : CAPTURE_NATIVE;
    event.capture.metric = trigger->metric;
    event.capture.stack = proc_window_init(&stopper->window, stopper->tid);
    stopper->handler.handle(stopper->handler.context, &event);
    /* The thread will take as long to wake as the tracer did. */
    uint64_t handover_ns = 2 * time_to_wake(&trigger->times, event.time_ns);
    schedule_stops(stopper, trigger, clock_now_ns() - event.time_ns + handover_ns);
}

/* NULL if the signal is the program's own. */
static struct trigger *trigger_of_signal(struct stopper *stopper, int signal_number)
{
    siginfo_t info;
    if (signal_number != STOPPER_SIGNAL ||
        ptrace(PTRACE_GETSIGINFO, stopper->tid, NULL, &info) != 0 || info.si_code != POLL_IN)
        return NULL;
    for (size_t i = 0; i < stopper->trigger_count; i++)
        if (info.si_fd == stopper->triggers[i].fd)
            return &stopper->triggers[i];
    return NULL;
}

static void note_system_call(struct stopper *stopper)
{
    struct __ptrace_syscall_info info;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, stopper->tid, sizeof info, &info) > 0 &&
        info.op == PTRACE_SYSCALL_INFO_ENTRY)
        stopper->call = (struct system_call){info.instruction_pointer, info.entry.args[0]};
}

/* Returns the signal that the thread is to get. */
static long take_signal(struct stopper *stopper, int signal_number)
{
    struct trigger *trigger = trigger_of_signal(stopper, signal_number);
    if (trigger) {
        take_sample(stopper, trigger);
        signal_number = 0;
    }
    /* Only because it is traced does a thread wake for a signal that it ignores. */
    bool has_handler =
        host_must_watch_calls && signal_number && proc_catches_signal(stopper->tid, signal_number);
    host_restart_interrupted_call(stopper->tid, &stopper->call, has_handler);
    return signal_number;
}

static void resume(struct stopper *stopper, int status)
{
    int go_on = host_must_watch_calls ? PTRACE_SYSCALL : PTRACE_CONT, signal_number = status & 0xff;
    if (status >> 8 == PTRACE_EVENT_STOP) {
        /* Job control: the thread stays stopped until its process is continued. */
        ptrace(signal_number == SIGTRAP ? go_on : PTRACE_LISTEN, stopper->tid, NULL, NULL);
    } else if (signal_number == SYSTEM_CALL_STOP) {
        note_system_call(stopper);
        ptrace(go_on, stopper->tid, NULL, NULL);
    } else {
        ptrace(go_on, stopper->tid, NULL, take_signal(stopper, signal_number));
    }
}

/* Returns false when the thread has ended. Nothing is reaped: an exit status stays for the parent,
 * and a signal is still delivered if backstay dies before it can pass it on. */
static bool serve_stop(struct stopper *stopper, int flags)
{
    siginfo_t info = {0};
    if (waitid(P_PID, stopper->tid, &info, flags | WEXITED | WSTOPPED | WNOWAIT | __WALL) != 0)
        return errno == EINTR;
    if (info.si_code == CLD_TRAPPED)
        resume(stopper, info.si_status);
    return info.si_code == CLD_TRAPPED;
}

static bool add_trigger(struct stopper *stopper, uint16_t metric)
{
    const struct counter *counter = &stopper->counters->all[metric];
    bool is_clock = counter->kind != COUNTER_SOFTWARE;
    struct perf_event_attr attr = is_clock ? perf_cpu_clock(stopper->period_ns)
                                           : counter_attr(counter, stopper->period_ns, false);
    attr.sample_type = PERF_SAMPLE_TIME;
    attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    int fd = perf_event_open(&attr, stopper->tid, -1);
    struct trigger *trigger = &stopper->triggers[stopper->trigger_count++];
    *trigger = (struct trigger){fd, metric, is_clock};
    if (fd >= 0)
        perf_ring_init(&trigger->times, fd, getpagesize());
    return fd >= 0 &&
           fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, stopper->tid}) == 0 &&
           fcntl(fd, F_SETSIG, STOPPER_SIGNAL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

static bool command_triggers(const struct stopper *stopper, unsigned long command)
{
    bool has_worked = true;
    for (size_t i = 0; i < stopper->trigger_count; i++)
        has_worked &= ioctl(stopper->triggers[i].fd, command, 0) == 0;
    return has_worked;
}

static bool begin_tracing(struct stopper *stopper)
{
    for (size_t metric = 0; metric < stopper->counters->count; metric++)
        if (stopper_serves(&stopper->counters->all[metric]) && !add_trigger(stopper, metric))
            return false;
    return ptrace(PTRACE_SEIZE, stopper->tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0 &&
           command_triggers(stopper, PERF_EVENT_IOC_ENABLE);
}

/* Calls can be watched only from the first stop on, and to force a stop would cut one short. So
 * until then the tracer keeps looking at what the thread is waiting in. */
static void await_first_stop(struct stopper *stopper)
{
    siginfo_t info = {0};
    int flags = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL;
    while (!stopper->is_dismissed && waitid(P_PID, stopper->tid, &info, flags) == 0 &&
           !info.si_pid) {
        struct proc_wait wait;
        if (proc_read_wait(stopper->tid, 0, &wait) == PROC_ASLEEP && wait.call != PROC_NO_CALL)
            stopper->call = (struct system_call){wait.pc, wait.first_argument};
        usleep(MILLISECOND / MICROSECOND);
    }
}

static void serve_stops(struct stopper *stopper)
{
    stopper->working_since_ns = clock_now_ns();
    stopper->state = STOPPER_WORKING;
    if (host_must_watch_calls)
        await_first_stop(stopper);
    while (stopper->state == STOPPER_WORKING && !stopper->is_dismissed)
        if (!serve_stop(stopper, 0))
            stopper->state = STOPPER_ORPHANED;
    /* One last signal may be on its way. */
    command_triggers(stopper, PERF_EVENT_IOC_DISABLE);
    if (stopper->state != STOPPER_ORPHANED)
        serve_stop(stopper, WNOHANG);
}

static void *trace(void *context)
{
    struct stopper *stopper = context;
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, WAKE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &wake, NULL);
    if (begin_tracing(stopper))
        serve_stops(stopper);
    else
        stopper->state = errno == ESRCH ? STOPPER_ORPHANED : STOPPER_REFUSED;
    for (size_t i = 0; i < stopper->trigger_count; i++) {
        if (stopper->triggers[i].times.control)
            perf_ring_deinit(&stopper->triggers[i].times);
        close_indirect(&stopper->triggers[i].fd);
    }
    return NULL;
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

struct stopper *stopper_start(pid_t tid, const struct counters *counters, uint64_t period_ns,
                              struct event_handler handler)
{
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    struct stopper *stopper = xcalloc(1, sizeof *stopper);
    stopper->tid = tid;
    stopper->counters = counters;
    stopper->period_ns = period_ns;
    stopper->handler = handler;
    stopper->usual_stop_ns = 4 * usual_wake_ns;
    stopper->periods = 1;
    if (pthread_create(&stopper->tracer, NULL, trace, stopper) == 0)
        return stopper;
    free(stopper);
    return NULL;
}

enum stopper_state stopper_state(const struct stopper *stopper)
{
    return stopper->state;
}

bool stopper_covers(const struct stopper *stopper, uint64_t time_ns)
{
    return stopper->state == STOPPER_WORKING && time_ns >= stopper->working_since_ns;
}

unsigned stopper_periods(const struct stopper *stopper)
{
    return stopper->periods;
}

bool stopper_end(struct stopper *stopper, bool wait)
{
    stopper->is_dismissed = true;
    /* A signal that comes just before the tracer starts to wait is missed, hence the loop. */
    do {
        pthread_kill(stopper->tracer, WAKE_SIGNAL);
        struct timespec until = clock_timespec(clock_now_ns() + (wait ? MILLISECOND : 0));
        if (pthread_clockjoin_np(stopper->tracer, NULL, CLOCK_MONOTONIC, &until) == 0) {
            free(stopper);
            return true;
        }
    } while (wait);
    return false;
}
