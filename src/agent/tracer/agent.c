#include "agent/tracer/agent.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/connection.h"
#include "agent/common/footprint.h"
#include "agent/common/gate.h"
#include "agent/tracer/calls.h"
#include "agent/tracer/cost.h"
#include "agent/tracer/frames.h"
#include "agent/tracer/objects.h"

enum { SIDE_STACK_SIZE = 128 << 10, LARGEST_MAIN_STACK = 1 << 30, PROBED_STACK_SIZE = 32 << 10 };

struct agent agent;
struct agent_process agent_process;
_Thread_local struct agent_thread agent_thread;

static pthread_key_t exit_key;
static bool has_exit_key, has_seen_start_up_code;

/* A process that the agent stays out of has only the first. */
static char first_side_stack[SIDE_STACK_SIZE], (*_Atomic more_side_stacks)[SIDE_STACK_SIZE];
static const size_t more_stacks_size = (AGENT_SIDE_STACKS - 1) * sizeof *more_side_stacks;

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

/* Their holders may be waiting for the recorder, which then needs the processor. */
static size_t take_side_stack(void)
{
    static const struct timespec nap = {.tv_nsec = 1000000};
    for (;; hook_system_call(SYS_nanosleep, (long)&nap, 0, 0, 0))
        for (size_t i = 0; i < (more_side_stacks ? AGENT_SIDE_STACKS : 1); i++)
            if (!agent_process.is_stack_taken[i] &&
                !atomic_exchange(&agent_process.is_stack_taken[i], true))
                return i;
}

void agent_run_aside(void (*function)(void *), void *argument)
{
    GATE_PASS(is_open);
    if (!is_open)
        return agent_leave_process(CHANNEL_LEFT_FOR_FILTER);
    uint64_t all = UINT64_MAX, blocked;
    uint64_t start_ticks = agent.mode == CHANNEL_COUNTS ? 0 : hook_ticks();
    hook_system_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&blocked, sizeof all);
    int ticket = agent_thread.ticket;
    agent_thread.ticket = AGENT_MUTED;
    size_t stack = take_side_stack();
    hook_call_preserving(run_errand, &(struct errand){function, argument},
                         (stack ? more_side_stacks[stack - 1] : first_side_stack) +
                             SIDE_STACK_SIZE);
    agent_process.is_stack_taken[stack] = false;
    agent_thread.ticket = ticket;
    hook_system_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&blocked, 0, sizeof all);
    agent_discount(start_ticks);
}

void agent_run_muted(void (*function)(void *), void *argument)
{
    int ticket = agent_thread.ticket;
    agent_thread.ticket = AGENT_MUTED;
    run_errand(&(struct errand){function, argument});
    agent_thread.ticket = ticket;
}

void agent_leave_process(enum channel_retreat reason)
{
    calls_settle_time();
    if (!atomic_exchange(&agent.has_left, true) && agent.channel)
        agent.channel->retreats |= reason;
    agent_process.pid = 0;
}

void agent_give_back(bool is_alone)
{
    if (more_side_stacks)
        footprint_unmap(more_side_stacks, more_stacks_size);
    frames_give_back();
    if (is_alone) {
        sites_give_back();
        contexts_give_back();
    }
    struct channel *channel = agent.channel;
    uint32_t threads = is_alone ? 0 : MIN(channel->thread_count + 1, CHANNEL_THREADS);
    uint32_t nodes = is_alone ? 0 : MIN(channel->node_count + 1, agent.node_capacity);
    footprint_trim(is_alone ? (void *)channel->events : channel->objects, channel->threads);
    footprint_trim(channel->threads + threads, channel->nodes);
    footprint_trim(channel->nodes + nodes, channel->nodes + agent.node_capacity);
}

void agent_discount(uint64_t start_ticks)
{
    struct channel_thread *thread = agent_thread.shared;
    if (start_ticks && agent_has_joined())
        thread->last_ticks += hook_ticks() - MAX(start_ticks, thread->last_ticks);
}

/* The kernel reads the new mask before it rejects the request. */
bool agent_is_readable(uintptr_t address)
{
    uintptr_t word = address - address % sizeof word;
    GATE_PASS(is_open);
    if (!is_open)
        agent_leave_process(CHANNEL_LEFT_FOR_FILTER);
    return is_open && address >= AGENT_PAGE_SIZE &&
           hook_system_call(SYS_rt_sigprocmask, -1, word, 0, sizeof(uint64_t)) == -EINVAL;
}

static void end_thread(void *unused)
{
    (void)unused;
    calls_settle_time();
}

/* The head comes first, since the rest may not fit. */
static struct channel *open_channel(void)
{
    size_t head_size, size = 0;
    struct channel *head =
        connection_open(CHANNEL_VARIABLE, offsetof(struct channel, events), &head_size);
    if (!head)
        return NULL;
    uint32_t capacity = head->node_capacity;
    struct channel *channel = NULL;
    if (head->version == CHANNEL_VERSION) {
        if (connection_space_limit() >= channel_least_space(capacity))
            channel = connection_open(CHANNEL_VARIABLE, SIZE_MAX, &size);
        head->cramped_count += !channel;
    }
    footprint_unmap(head, head_size);
    if (channel && size != channel_size(capacity)) {
        footprint_unmap(channel, size);
        return NULL;
    }
    agent.node_capacity = capacity;
    return channel;
}

/* An emulator may accept MADV_WIPEONFORK, and do nothing. */
static void wipe_after_fork(void)
{
    gate_forget_others();
    if (!gate_is_closed && agent_process.pid == hook_system_call(SYS_getpid, 0, 0, 0, 0))
        return;
    agent_process.pid = 0;
    agent_process.first_thread = 0;
    agent_process.is_unforked = false;
    for (size_t i = 0; i < AGENT_SIDE_STACKS; i++)
        agent_process.is_stack_taken[i] = false;
}

/* Takes the channel, and unmaps it if the rest does not fit. */
static bool reserve_tables(struct channel *channel)
{
    if (sites_reserve() && contexts_reserve()) {
        more_side_stacks = footprint_map(NULL, more_stacks_size);
        frames_reserve();
        return true;
    }
    sites_give_back();
    channel->cramped_count++;
    footprint_unmap(channel, channel_size(agent.node_capacity));
    return false;
}

static void start_process(void)
{
    static _Atomic bool has_started;
    if (atomic_exchange(&has_started, true))
        return;
    agent_process.is_unforked = true;
    bool notices_forks = !connection_is_confined(CHANNEL_VARIABLE) &&
                         madvise(&agent_process, sizeof agent_process, MADV_WIPEONFORK) == 0;
    struct channel *channel = notices_forks ? open_channel() : NULL;
    if (channel && reserve_tables(channel)) {
        agent.mode = channel->mode;
        atomic_thread_fence(memory_order_release);
        agent.channel = channel;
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

static void describe_thread(struct channel_thread *thread, int pid)
{
    const char *program = program_invocation_short_name ?: "";
    for (size_t i = 0; i < CHANNEL_NAME_SIZE - 1 && program[i]; i++)
        thread->process_name[i] = program[i];
    prctl(PR_GET_NAME, thread->name);
    thread->pid = pid;
    thread->first_thread = agent_process.first_thread;
    thread->last_ticks = agent.mode == CHANNEL_COUNTS ? 0 : hook_ticks();
    thread->tid = gettid();
}

/* The kernel maps nothing else within the limit of the first stack. The C library puts the others
 * under their threads' variables. */
static void bound_stack(int pid)
{
    struct agent_thread *thread = &agent_thread;
    struct rlimit limit = {0};
    if (thread->stack_top)
        return;
    if (gettid() == pid && getrlimit(RLIMIT_STACK, &limit) == 0) {
        thread->stack_top = getauxval(AT_EXECFN) & -(uintptr_t)AGENT_PAGE_SIZE;
        thread->stack_floor = thread->stack_top - MIN(limit.rlim_cur, LARGEST_MAIN_STACK);
        thread->stack_floor += 2 * HOST_LARGEST_PAGE;
        thread->stack_top += AGENT_PAGE_SIZE;
        return;
    }
    thread->stack_floor = thread->stack_top = (uintptr_t)thread & -(uintptr_t)AGENT_PAGE_SIZE;
    while (thread->stack_top - thread->stack_floor < PROBED_STACK_SIZE &&
           agent_is_readable(thread->stack_floor - AGENT_PAGE_SIZE))
        thread->stack_floor -= AGENT_PAGE_SIZE;
    thread->stack_top += AGENT_PAGE_SIZE;
}

static void start_thread(void *context)
{
    int *ticket = context;
    if (!agent.channel)
        update_objects(NULL);
    if (!agent.channel)
        return;
    int pid = agent_process.pid; /* another thread may leave the process, which clears that */
    if (!pid)
        agent_process.pid = pid = getpid();
    struct channel *channel = agent.channel;
    if (channel->thread_count >= CHANNEL_THREADS - 1)
        return;
    uint32_t number = ++channel->thread_count;
    if (number >= CHANNEL_THREADS)
        return;
    atomic_compare_exchange_strong(&agent_process.first_thread, &(uint32_t){0}, number);
    describe_thread(&channel->threads[number], pid);
    bound_stack(pid);
    if (has_exit_key)
        pthread_setspecific(exit_key, &exit_key);
    agent_thread.number = number;
    agent_thread.shared = &channel->threads[number];
    *ticket = pid;
}

/* Resolvers of symbols may have hooks. The loader calls them before libc has its environment, and
 * even before this library is relocated. A static program calls them with an environment, but
 * before it has a name or thread-local storage. */
static bool is_loading_over(void)
{
    static const volatile void *const volatile own_address = &own_address;
    if (own_address != &own_address)
        return false;
    return agent.channel || (environ && (has_seen_start_up_code || *program_invocation_name));
}

bool agent_join(void)
{
    if (agent.has_left || !is_loading_over() || agent_thread.ticket == AGENT_MUTED)
        return false;
    int ticket = AGENT_MUTED;
    agent_run_aside(start_thread, &ticket);
    agent_thread.ticket = ticket;
    if (ticket == AGENT_MUTED && agent.channel && !agent.has_left)
        agent.channel->lost_threads++;
    return ticket != AGENT_MUTED;
}

void agent_notice_objects(void)
{
    has_seen_start_up_code = true;
    if (!agent.has_left && is_loading_over())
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

static void stay_out(void *unused)
{
    (void)unused;
    agent.has_left = true;
    gate_close();
}

__attribute__((constructor(101))) static void begin(void)
{
    agent_notice_objects();
    if (!agent.channel)
        agent_run_muted(stay_out, NULL);
    else if (!agent.has_left && agent.mode != CHANNEL_COUNTS &&
             !atomic_exchange(&agent.channel->is_cost_claimed, true))
        cost_measure();
}

static void look_for_changes(void *has_changed)
{
    *(bool *)has_changed = objects_have_changed();
}

/* It makes no system call without need, since the program may have a filter by now. */
__attribute__((destructor(101))) static void end(void)
{
    bool has_changed = false;
    calls_settle_time();
    /* After a fork, the loader's lock may be held by a thread that is gone. */
    if (agent_process.is_unforked && !agent.has_left)
        agent_run_muted(look_for_changes, &has_changed);
    if (has_changed)
        agent_notice_objects();
}
