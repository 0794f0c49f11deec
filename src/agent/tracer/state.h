/* The agent's state in a process and in each thread. */
#pragma once

#include <stddef.h>

#include "agent/common/visibility.h"
#include "arch/hooks.h"
#include "arch/host.h"
#include "base/macros.h"
#include "channel/channel.h"

#define HOT         static ALWAYS_INLINE
#define OUT_OF_LINE __attribute__((noinline))

enum { AGENT_PAGE_SIZE = 4096 }; /* or a multiple */
enum { AGENT_SIDE_STACKS = 32 };
enum { AGENT_UNKNOWN = 0, AGENT_MUTED = -1 };

/* What the hooks read is in one line of the cache. */
struct agent {
    _Alignas(64) struct channel *channel; /* NULL if nobody is tracing */
    struct site *sites;
    _Atomic uint32_t *buckets; /* of contexts */
    enum channel_mode mode;
    uint32_t node_capacity;
    uint64_t slow_ticks;
    _Atomic bool has_left; /* this process is no longer counted */
    bool has_vector_length;
    _Atomic bool has_unloaded;  /* a library, so that an address may have had other code */
    struct channel_node *nodes; /* the channel's */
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
    struct callee_log *callees; /* NULL unless slow calls are kept */
    uint32_t stray_node; /* the last context that was running when a hook came from another */
    uintptr_t stack_floor, stack_top; /* if it runs between these, all above that is readable */
};

extern HIDDEN struct agent agent;
extern HIDDEN struct agent_process agent_process;
extern HIDDEN _Thread_local struct agent_thread agent_thread;

/* Whether this thread is set up in this process, and not muted. Until one is, there may be no
 * thread-local storage to read. */
HOT bool agent_has_joined(void)
{
    int pid = agent_process.pid;
    return LIKELY(pid) && *(volatile int *)&agent_thread.ticket == pid;
}

/* For agent_discount: the clock, or 0 if no call is being timed. A program that is only counted may
 * have forbidden itself the clock, unseen. */
HOT uint64_t agent_start_ticks(void)
{
    return agent.mode != CHANNEL_COUNTS && agent_thread.shared->running_node ? hook_ticks() : 0;
}

/* Leaves the time since `start_ticks` out of this thread's. */
void agent_discount(uint64_t start_ticks);

/* Whether the address is known, without asking, to be in the live part of this thread's stack. */
HOT bool agent_is_on_stack(uintptr_t address)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    return agent_thread.stack_floor <= sp && sp <= address && address < agent_thread.stack_top;
}
