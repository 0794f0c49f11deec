#include "agent/tracer/agent.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/connection.h"
#include "agent/common/footprint.h"
#include "agent/common/gate.h"
#include "agent/tracer/callees.h"
#include "agent/tracer/frames.h"
#include "agent/tracer/objects.h"

enum { LARGEST_MAIN_STACK = 1 << 30, PROBED_STACK_SIZE = 32 << 10 };

static pthread_key_t exit_key;
static bool has_exit_key, has_seen_start_up_code;

void agent_give_back(bool is_alone)
{
    aside_give_back();
    frames_give_back();
    if (is_alone) {
        sites_give_back();
        contexts_give_back();
        callees_give_back();
        objects_give_back();
    }
    struct channel *channel = agent.channel;
    uint32_t threads = is_alone ? 0 : MIN(channel->thread_count + 1, CHANNEL_THREADS);
    uint32_t histograms = is_alone ? 0 : MIN(channel->histogram_count + 1, CHANNEL_HISTOGRAMS);
    uint32_t octaves = is_alone ? 0 : MIN(channel->octave_count + 1, CHANNEL_OCTAVES);
    uint32_t nodes = is_alone ? 0 : MIN(channel->node_count + 1, agent.node_capacity);
    footprint_trim(is_alone ? (void *)channel->events : channel->objects, channel->threads);
    footprint_trim(channel->threads + threads, channel->histograms);
    footprint_trim(channel->histograms + histograms, channel->octaves);
    footprint_trim(channel->octaves + octaves, channel->nodes);
    footprint_trim(channel->nodes + nodes, channel->nodes + agent.node_capacity);
}

static void end_thread(void *unused)
{
    (void)unused;
    contexts_settle_time();
    callees_end_thread();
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
    if (objects_reserve() && sites_reserve() && contexts_reserve()) {
        aside_reserve();
        frames_reserve();
        if (channel->slow_ticks)
            callees_reserve();
        return true;
    }
    sites_give_back();
    objects_give_back();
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
        agent.nodes = channel->nodes;
        agent.mode = channel->mode;
        agent.slow_ticks = channel->slow_ticks ?: UINT64_MAX;
        agent.has_vector_length = host_has_vector_length();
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
    callees_start_thread();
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
    contexts_settle_time();
}
// NOLINTEND(bugprone-reserved-identifier)
