/* The agent's state in a process and in each thread, and the way out of a hook to ordinary code. */
#pragma once

#include <stddef.h>

#include "agent/visibility.h"
#include "arch/hooks.h"
#include "base/macros.h"
#include "channel/channel.h"

#define HOT static inline __attribute__((always_inline))

enum { AGENT_PAGE_SIZE = 4096 }; /* or a multiple */
enum { AGENT_UNKNOWN = -1, AGENT_MUTED = -2 };

struct agent {
    struct channel *channel; /* NULL if nobody is tracing */
    enum channel_mode mode;
    uint32_t node_capacity;
    int *pid; /* in memory that a fork zeroes */
};

struct agent_thread {
    int pid;         /* of the process in which the rest is true, or one of the values above */
    uint32_t number; /* in the channel */
    struct channel_thread *shared;
};

extern HIDDEN struct agent agent;
extern HIDDEN _Thread_local struct agent_thread agent_thread;

bool agent_join(void);

/* Whether this thread's calls are to be counted. The first time, that sets everything up. */
HOT bool agent_is_counting(void)
{
    return LIKELY(agent_thread.pid == *agent.pid) || agent_join();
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
