#include "agent/agent.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/calls.h"
#include "agent/connection.h"
#include "agent/cost.h"
#include "agent/objects.h"

enum { SIDE_STACKS = 32, SIDE_STACK_SIZE = 128 << 10 };

/* A fork zeroes this page: the threads that held side stacks are not in the child. */
static struct {
    _Alignas(HOST_LARGEST_PAGE) int pid;
    _Atomic uint32_t first_thread;
    bool is_unforked;
    _Atomic bool is_stack_taken[SIDE_STACKS];
} process;

struct agent agent = {.pid = &process.pid};
_Thread_local struct agent_thread agent_thread = {AGENT_UNKNOWN};

static pthread_key_t exit_key;
static bool has_exit_key;
static char side_stacks[SIDE_STACKS][SIDE_STACK_SIZE];

struct errand {
    void (*function)(void *);
    void *argument;
};

static void run_errand(void *context)
{
    const struct errand *errand = context;
    int saved_errno = errno;
    errand->function(errand->argument);
    errno = saved_errno;
}

static size_t take_side_stack(void)
{
    for (;; hook_system_call(SYS_sched_yield, 0, 0, 0, 0))
        for (size_t i = 0; i < SIDE_STACKS; i++)
            if (!atomic_exchange(&process.is_stack_taken[i], true))
                return i;
}

void agent_run_aside(void (*function)(void *), void *argument)
{
    uint64_t all = UINT64_MAX, blocked;
    uint64_t start_ticks = agent.mode == CHANNEL_COUNTS ? 0 : hook_ticks();
    hook_system_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&blocked, sizeof all);
    int pid = agent_thread.pid;
    agent_thread.pid = AGENT_MUTED;
    size_t stack = take_side_stack();
    hook_call_preserving(run_errand, &(struct errand){function, argument},
                         side_stacks[stack] + SIDE_STACK_SIZE);
    process.is_stack_taken[stack] = false;
    agent_thread.pid = pid;
    hook_system_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&blocked, 0, sizeof all);
    agent_discount(start_ticks);
}

void agent_discount(uint64_t start_ticks)
{
    struct channel_thread *thread = agent_thread.shared;
    if (start_ticks && agent_thread.pid == *agent.pid)
        thread->last_ticks += hook_ticks() - MAX(start_ticks, thread->last_ticks);
}

/* The kernel reads the new mask before it rejects the request. */
bool agent_is_readable(uintptr_t address)
{
    uintptr_t word = address - address % sizeof word;
    return address >= AGENT_PAGE_SIZE &&
           hook_system_call(SYS_rt_sigprocmask, -1, word, 0, sizeof(uint64_t)) == -EINVAL;
}

void *agent_reserve(size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void end_thread(void *unused)
{
    (void)unused;
    calls_settle_time();
}

static struct channel *open_channel(void)
{
    size_t size;
    struct channel *channel = connection_open(CHANNEL_VARIABLE, SIZE_MAX, &size);
    if (!channel ||
        (channel->version == CHANNEL_VERSION && channel_size(channel->node_capacity) == size))
        return channel;
    munmap(channel, size);
    return NULL;
}

/* An emulator may accept MADV_WIPEONFORK, and do nothing. */
static void wipe_after_fork(void)
{
    if (process.pid == hook_system_call(SYS_getpid, 0, 0, 0, 0))
        return;
    process.pid = 0;
    process.first_thread = 0;
    process.is_unforked = false;
    for (size_t i = 0; i < SIDE_STACKS; i++)
        process.is_stack_taken[i] = false;
}

static void start_process(void)
{
    static _Atomic bool has_started;
    if (atomic_exchange(&has_started, true))
        return;
    process.is_unforked = true;
    bool notices_forks = madvise(&process, sizeof process, MADV_WIPEONFORK) == 0;
    struct channel *channel = notices_forks ? open_channel() : NULL;
    if (channel) {
        agent = (struct agent){channel, channel->mode, channel->node_capacity, &process.pid};
        pthread_atfork(NULL, NULL, wipe_after_fork);
    }
    has_exit_key = agent.mode != CHANNEL_COUNTS && pthread_key_create(&exit_key, end_thread) == 0;
}

static void update_objects(void *unused)
{
    (void)unused;
    start_process();
    if (agent.channel)
        objects_update();
}

static void describe_thread(struct channel_thread *thread)
{
    const char *program = program_invocation_short_name ?: "";
    for (size_t i = 0; i < CHANNEL_NAME_SIZE - 1 && program[i]; i++)
        thread->process_name[i] = program[i];
    prctl(PR_GET_NAME, thread->name);
    thread->pid = *agent.pid;
    thread->first_thread = process.first_thread;
    thread->tid = gettid();
    thread->last_ticks = agent.mode == CHANNEL_COUNTS ? 0 : hook_ticks();
}

static void start_thread(void *context)
{
    int *pid = context;
    if (!agent.channel)
        update_objects(NULL);
    if (!agent.channel)
        return;
    if (!*agent.pid)
        *agent.pid = getpid();
    struct channel *channel = agent.channel;
    if (channel->thread_count >= CHANNEL_THREADS - 1)
        return;
    uint32_t number = ++channel->thread_count;
    if (number >= CHANNEL_THREADS)
        return;
    atomic_compare_exchange_strong(&process.first_thread, &(uint32_t){0}, number);
    describe_thread(&channel->threads[number]);
    if (has_exit_key)
        pthread_setspecific(exit_key, &exit_key);
    agent_thread.number = number;
    agent_thread.shared = &channel->threads[number];
    *pid = *agent.pid;
}

/* Until libc has its environment, the loader is still at work: it calls resolvers of symbols, which
 * may have hooks, before the thread has its variables. */
bool agent_join(void)
{
    if (!environ && !agent.channel)
        return false;
    if (agent_thread.pid == AGENT_MUTED)
        return false;
    int pid = AGENT_MUTED;
    agent_run_aside(start_thread, &pid);
    agent_thread.pid = pid;
    if (pid == AGENT_MUTED && agent.channel)
        agent.channel->lost_threads++;
    return pid != AGENT_MUTED;
}

void agent_notice_objects(void)
{
    if (environ || agent.channel)
        agent_run_aside(update_objects, NULL);
}

/* The start-up code of every program and library calls this, if it exists, before the constructors.
 * So the agent learns of a dlopen without standing between it and its caller, whose search path it
 * uses. A program built with -pg has its own. */
// NOLINTBEGIN(bugprone-reserved-identifier)
EXPORTED __attribute__((weak)) void __gmon_start__(void);
void __gmon_start__(void)
{
    agent_notice_objects();
}

/* These would start gprof's timer, and write gmon.out. */
EXPORTED void __monstartup(unsigned long low, unsigned long high);
void __monstartup(unsigned long low, unsigned long high)
{
    (void)low;
    (void)high;
    agent_notice_objects();
}

EXPORTED void _mcleanup(void);
void _mcleanup(void)
{
    calls_settle_time();
}
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((constructor(101))) static void begin(void)
{
    agent_notice_objects();
    if (agent.mode != CHANNEL_COUNTS && !atomic_exchange(&agent.channel->is_cost_claimed, true))
        cost_measure();
}

__attribute__((destructor(101))) static void end(void)
{
    calls_settle_time();
    /* After a fork, the loader's lock may be held by a thread that is gone. */
    if (process.is_unforked)
        agent_notice_objects();
}
