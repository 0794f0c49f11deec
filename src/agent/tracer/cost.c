#include "agent/tracer/cost.h"

#include "agent/tracer/contexts.h"

enum { ROUNDS = 16 };

// NOLINTBEGIN(bugprone-reserved-identifier)
void __cyg_profile_func_enter(void *function, void *return_address);
void __cyg_profile_func_exit(void *function, void *return_address);
// NOLINTEND(bugprone-reserved-identifier)

static uint32_t callee_node;

static __attribute__((noinline)) void callee(void)
{
    __cyg_profile_func_enter(callee, __builtin_return_address(0));
    callee_node = contexts_running();
    __cyg_profile_func_exit(callee, __builtin_return_address(0));
}

static __attribute__((noinline)) void caller(void)
{
    __cyg_profile_func_enter(caller, __builtin_return_address(0));
    for (int i = 0; i < CHANNEL_COST_CALLS; i++)
        callee();
    __cyg_profile_func_exit(caller, __builtin_return_address(0));
}

/* The quickest round is the one that nothing disturbed. */
static struct channel_cost quickest_round(void)
{
    struct channel_cost best = {UINT32_MAX, UINT32_MAX};
    for (int round = 0; round < ROUNDS; round++) {
        caller();
        struct channel_node *inner = contexts_node(callee_node);
        struct channel_node *outer = contexts_node(contexts_parent(callee_node));
        if (inner->own_ticks + outer->own_ticks < best.callee_ticks + best.caller_ticks)
            best = (struct channel_cost){inner->own_ticks, outer->own_ticks};
        inner->own_ticks = outer->own_ticks = 0;
    }
    return best;
}

void cost_measure(void)
{
    struct agent_thread real = agent_thread;
    agent_thread.ticket = AGENT_UNKNOWN;
    if (agent_is_counting()) {
        agent_thread.shared->is_hidden = true;
        agent.channel->cost = quickest_round();
    }
    agent_thread = real;
}
