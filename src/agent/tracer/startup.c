/* The agent's constructor and destructor. The first also measures what timed hooks add to the
 * times that they take, so that the recorder can take it off. */
#include "agent/common/gate.h"
#include "agent/tracer/agent.h"
#include "agent/tracer/contexts.h"
#include "agent/tracer/objects.h"

enum { ROUNDS = 16 };

// NOLINTBEGIN(bugprone-reserved-identifier)
void __cyg_profile_func_enter(void *function, void *return_address);
void __cyg_profile_func_exit(void *function, void *return_address);
// NOLINTEND(bugprone-reserved-identifier)

static uint32_t callee_node;
static bool measures_patches;

static __attribute__((noinline)) void callee(void)
{
    __cyg_profile_func_enter(callee, __builtin_return_address(0));
    callee_node = contexts_running();
    __cyg_profile_func_exit(callee, __builtin_return_address(0));
}

static __attribute__((noinline)) void caller(void)
{
    __cyg_profile_func_enter(caller, __builtin_return_address(0));
    for (int i = 0; i < CHANNEL_COST_CALLS; i++) {
        if (measures_patches)
            hook_patches.timed_copy(&callee_node, &agent_thread.shared->running_node);
        else
            callee();
    }
    __cyg_profile_func_exit(caller, __builtin_return_address(0));
}

/* The quickest round is the one that nothing disturbed. */
static struct channel_cost quickest_round(bool is_patched)
{
    measures_patches = is_patched;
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

static void measure_cost(void)
{
    struct agent_thread real = agent_thread;
    agent_thread.ticket = AGENT_UNKNOWN;
    if (agent_is_counting()) {
        agent_thread.shared->is_hidden = true;
        agent.channel->cost = quickest_round(false);
        agent.channel->patch_cost = quickest_round(true);
    }
    agent_thread = real;
}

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
        measure_cost();
}

static void look_for_changes(void *has_changed)
{
    *(bool *)has_changed = objects_have_changed();
}

/* It makes no system call without need, since the program may have a filter by now. */
__attribute__((destructor(101))) static void end(void)
{
    bool has_changed = false;
    contexts_cut_time();
    /* After a fork, the loader's lock may be held by a thread that is gone. */
    if (agent_process.is_unforked && !agent.has_left)
        agent_run_muted(look_for_changes, &has_changed);
    if (has_changed)
        agent_notice_objects();
}
