/* The agent's state in a process and in each thread, and the way out of a hook to ordinary code. */
#pragma once

#include <stddef.h>

#include "agent/visibility.h"
#include "arch/hooks.h"
#include "base/macros.h"
#include "channel/channel.h"

#define HOT         static ALWAYS_INLINE
#define OUT_OF_LINE __attribute__((noinline))

enum { AGENT_PAGE_SIZE = 4096 }; /* or a multiple */
enum { AGENT_SIDE_STACKS = 32 };
enum { AGENT_UNKNOWN = 0, AGENT_MUTED = -1 };

struct agent {
    struct channel *channel; /* NULL if nobody is tracing */
    enum channel_mode mode;
    uint32_t node_capacity;
};

/* A fork zeroes this page: the threads that held side stacks are not in the child. */
struct agent_process {
    _Alignas(HOST_LARGEST_PAGE) int pid;
    _Atomic uint32_t first_thread;
    bool is_unforked;
    _Atomic bool is_stack_taken[AGENT_SIDE_STACKS];
};

struct agent_thread {
    int ticket;      /* the ID of the process in which the rest is true, or a value above */
    uint32_t number; /* in the channel */
    struct channel_thread *shared;
};

extern HIDDEN struct agent agent;
extern HIDDEN struct agent_process agent_process;
extern HIDDEN _Thread_local struct agent_thread agent_thread;

bool agent_join(void);

/* Whether this thread is set up in this process, and not muted. Until one is, there may be no
 * thread-local storage to read. */
HOT bool agent_has_joined(void)
{
    int pid = agent_process.pid;
    return LIKELY(pid) && *(volatile int *)&agent_thread.ticket == pid;
}

/* Whether this thread's calls are to be counted. The first time, that sets everything up. */
HOT bool agent_is_counting(void)
{
    return LIKELY(agent_has_joined()) || agent_join();
}

/* Runs a function that may use libc, any register and much stack, wherever the hook was called:
 * on a stack of the agent's, with signals blocked and hooks muted. Keeps errno, and charges the
 * time to nobody. */
void agent_run_aside(void (*function)(void *), void *argument);

/* Catches up with the libraries that have been loaded and unloaded. */
void agent_notice_objects(void);

/* Leaves the time since `start_ticks` out of this thread's. */
void agent_discount(uint64_t start_ticks);

/* Asks the kernel, so it is slow. */
bool agent_is_readable(uintptr_t address);

/* Zeroed memory that costs nothing until it is touched, or NULL. Runs aside. */
void *agent_reserve(size_t size);
