#include "agent/tracer/contexts.h"

#include "agent/common/footprint.h"

bool contexts_reserve(void)
{
    agent.buckets = footprint_map(NULL, CONTEXT_BUCKETS * sizeof *agent.buckets);
    return agent.buckets;
}

void contexts_give_back(void)
{
    if (agent.buckets)
        footprint_unmap(agent.buckets, CONTEXT_BUCKETS * sizeof *agent.buckets);
}

uint32_t contexts_claim(_Atomic uint32_t *claimed, uint32_t capacity)
{
    uint32_t count = *claimed;
    while (count + 1 < capacity)
        if (atomic_compare_exchange_weak(claimed, &count, count + 1))
            return agent.has_left ? 0 : count + 1; /* the table's end may have been unmapped */
    return 0;
}

void contexts_link(uint32_t number, uint32_t *next, _Atomic uint32_t *bucket)
{
    for (uint32_t first = *bucket; first < number;) {
        *next = first;
        if (atomic_compare_exchange_weak(bucket, &first, number))
            return;
    }
}

/* A signal handler may add the same key meanwhile. Readers merge such twins. */
static uint32_t add(struct context_key key, uint32_t traits, uint32_t function_object,
                    uint32_t capacity)
{
    uint32_t number = contexts_claim(&agent.channel->node_count, capacity);
    if (!number)
        return 0;
    uint64_t start_ticks = agent_start_ticks();
    struct channel_node *node = contexts_node(number);
    node->function = key.function;
    node->site = key.site;
    node->parent = key.parent;
    node->hook_object = key.hook_object;
    node->site_object = key.site_object;
    node->function_object = function_object;
    node->traits = traits;
    atomic_store_explicit(&node->thread, agent_thread.number, memory_order_release);
    contexts_link(number, &node->next, contexts_bucket(key));
    agent_discount(start_ticks);
    return number;
}

uint32_t contexts_add(struct context_key key, uint32_t traits, uint32_t function_object)
{
    uint32_t number =
        add(key, traits, function_object, channel_placed_capacity(agent.node_capacity));
    if (number)
        return number;
    struct context_key unplaced = {key.function, .hook_object = key.hook_object};
    traits &= CHANNEL_NODE_HAS_EXIT | CHANNEL_NODE_PATCHED | CHANNEL_NODE_EXIT_PATCHED;
    traits |= CHANNEL_NODE_UNPLACED;
    return contexts_find(unplaced) ?: add(unplaced, traits, function_object, agent.node_capacity);
}

uint32_t contexts_adopt(uint32_t number)
{
    const struct channel_node *node = contexts_node(number);
    struct context_key key = {node->function, node->site, contexts_parent(number),
                              node->hook_object, node->site_object};
    return contexts_find(key) ?: contexts_add(key, node->traits, node->function_object);
}

void contexts_settle_time(void)
{
    if (agent.mode == CHANNEL_COUNTS || !agent_has_joined())
        return;
    contexts_charge(contexts_running(), agent_start_ticks());
    agent_thread.shared->is_settled = true;
}

void contexts_cut_time(void)
{
    contexts_settle_time();
    uint32_t first = agent_process.first_thread;
    if (first && !agent.has_left)
        agent.channel->threads[first].is_cut = true;
}

void contexts_stop_clock(void)
{
    contexts_cut_time();
    agent.mode = CHANNEL_COUNTS;
}
