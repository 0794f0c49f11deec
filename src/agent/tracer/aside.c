#include "agent/tracer/aside.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#include "agent/common/footprint.h"
#include "agent/common/gate.h"
#include "agent/tracer/contexts.h"

enum { SIDE_STACK_SIZE = 128 << 10 };

/* A process that the agent stays out of has only the first. */
static char first_side_stack[SIDE_STACK_SIZE], (*_Atomic more_side_stacks)[SIDE_STACK_SIZE];
static const size_t more_stacks_size = (AGENT_SIDE_STACKS - 1) * sizeof *more_side_stacks;

void aside_reserve(void)
{
    more_side_stacks = footprint_map(NULL, more_stacks_size);
}

void aside_give_back(void)
{
    if (more_side_stacks)
        footprint_unmap(more_side_stacks, more_stacks_size);
}

struct call {
    void (*function)(void *);
    void *argument;
};

static void call_keeping_errno(void *context)
{
    const struct call *call = context;
    int saved_errno = errno;
    call->function(call->argument);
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
    hook_call_preserving(call_keeping_errno, &(struct call){function, argument},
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
    call_keeping_errno(&(struct call){function, argument});
    agent_thread.ticket = ticket;
}

void agent_leave_process(enum channel_retreat reason)
{
    contexts_cut_time();
    if (!atomic_exchange(&agent.has_left, true) && agent.channel)
        agent.channel->retreats |= reason;
    agent_process.pid = 0;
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
