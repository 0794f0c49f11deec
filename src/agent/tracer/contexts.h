/* Finds and makes the channel's nodes. A thread counts only into its own, so that takes no lock. */
#pragma once

#include "agent/tracer/state.h"

enum { CONTEXT_BUCKETS = 1 << 20, CONTEXT_SPREAD_BITS = 12 };
#define CONTEXT_FACTOR 0x9e3779b1U

/* What tells nodes apart, beside their thread. Objects do, because addresses are used again. */
struct context_key {
    uintptr_t function, site;
    uint32_t parent, hook_object, site_object;
};

/* Maps the buckets, and returns whether it could. Runs aside. */
bool contexts_reserve(void);

/* Unmaps them. No hook may be under way. */
void contexts_give_back(void);

HOT struct channel_node *contexts_node(uint32_t number)
{
    return &agent.nodes[number];
}

/* The program may have written over a node. But a link that leads to a lower number stays within
 * the table, and no chain of them is endless. */
HOT uint32_t contexts_follow(uint32_t number, const volatile uint32_t *link)
{
    uint32_t target = *link;
    return LIKELY(target < number) ? target : 0;
}

HOT uint32_t contexts_parent(uint32_t number)
{
    return contexts_follow(number, &contexts_node(number)->parent);
}

/* Accepts 0. */
HOT bool contexts_is_inlined(uint32_t number)
{
    return number && contexts_node(number)->traits & CHANNEL_NODE_INLINED;
}

HOT bool contexts_is_own(uint32_t number)
{
    return contexts_node(number)->thread == agent_thread.number;
}

/* The context in which this thread's time is running, or 0. */
HOT uint32_t contexts_running(void)
{
    return contexts_follow(agent.node_capacity, &agent_thread.shared->running_node);
}

/* Calls that are made together have sites, and parents, that are near each other. So only the
 * function is scrambled, over a few pages, and a hot loop's buckets stay in the processor's TLB.
 * arch/x86_64/hook_counting.inc computes the same. */
HOT _Atomic uint32_t *contexts_bucket(struct context_key key)
{
    enum { BUCKETS_PER_PARENT = 4 };
    uint32_t spread = (uint32_t)(key.function + agent_thread.number) * CONTEXT_FACTOR >>
                      (32 - CONTEXT_SPREAD_BITS);
    uint32_t index = key.site / sizeof index + spread + key.parent * BUCKETS_PER_PARENT;
    return &agent.buckets[index % CONTEXT_BUCKETS];
}

/* 0 if this thread has none yet. */
HOT uint32_t contexts_find(struct context_key key)
{
    uint32_t number = *contexts_bucket(key);
    while (number) {
        const struct channel_node *node = contexts_node(number);
        if (LIKELY(node->parent == key.parent && node->site == key.site &&
                   node->function == key.function && node->thread == agent_thread.number &&
                   node->hook_object == key.hook_object && node->site_object == key.site_object))
            break;
        number = contexts_follow(number, &node->next);
    }
    return number;
}

/* The next item of any of the channel's tables, or 0 if it is full. */
uint32_t contexts_claim(_Atomic uint32_t *claimed, uint32_t capacity);

/* Puts an item first in a hash chain. If a later one has overtaken it, it is left out, and the next
 * call makes a twin. */
void contexts_link(uint32_t number, uint32_t *next, _Atomic uint32_t *bucket);

/* If the table is full, this gives an unplaced node for the function, and in the end 0. */
uint32_t contexts_add(struct context_key key, uint32_t traits, uint32_t function_object);

/* This thread's twin of another's node, for a frame that it got by a fork or with a coroutine. */
uint32_t contexts_adopt(uint32_t number);

/* The ticks since this thread's last hook. A signal handler may have been here since the clock was
 * read. */
HOT uint64_t contexts_take_ticks(uint64_t now)
{
    struct channel_thread *thread = agent_thread.shared;
    uint64_t last = thread->last_ticks;
    if (!LIKELY(now > last))
        return 0;
    thread->last_ticks = now;
    return now - last;
}

HOT void contexts_charge(uint32_t number, uint64_t now)
{
    uint64_t ticks = contexts_take_ticks(now);
    if (ticks && number && !LIKELY(contexts_is_own(number)))
        number = contexts_adopt(number);
    if (ticks && number)
        contexts_node(number)->own_ticks += ticks;
}

/* Accounts for this thread's time up to now, since it may never reach another hook. */
void contexts_settle_time(void);

/* The same, and tells the recorder that no thread of this process is known to go on after now. */
void contexts_cut_time(void);

/* The same, and from now on hooks only count. */
void contexts_stop_clock(void);
