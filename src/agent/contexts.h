/* Finds and makes the channel's nodes. A thread counts only into its own, so that takes no lock. */
#pragma once

#include "agent/agent.h"
#include "base/hash.h"

enum { CONTEXT_BUCKET_BITS = 20 };

/* What tells nodes apart, beside their thread. Objects do, because addresses are used again. */
struct context_key {
    uintptr_t function, site;
    uint32_t parent, hook_object, site_object;
};

extern HIDDEN _Atomic uint32_t contexts_buckets[1 << CONTEXT_BUCKET_BITS];

HOT struct channel_node *contexts_node(uint32_t number)
{
    return &agent.channel->nodes[number];
}

/* Nodes that were made together are used together, so the parent is not scrambled. */
HOT _Atomic uint32_t *contexts_bucket(struct context_key key)
{
    uint64_t hash = hash_number(key.function * 31 + key.site + agent_thread.number);
    return &contexts_buckets[((hash >> 32) + key.parent) % COUNT_OF(contexts_buckets)];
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
        number = node->next;
    }
    return number;
}

/* If the table is full, this gives an unplaced node for the function, and in the end 0. */
uint32_t contexts_add(struct context_key key, uint32_t traits);

/* This thread's twin of another's node, for a frame that it got by a fork or with a coroutine. */
uint32_t contexts_adopt(uint32_t number);
