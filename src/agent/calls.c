#include "agent/calls.h"

#include "agent/contexts.h"
#include "agent/frames.h"
#include "agent/timeline.h"

HOT void charge(uint32_t number, uint64_t now)
{
    struct channel_thread *thread = agent_thread.shared;
    uint64_t last = thread->last_ticks;
    /* A signal handler may have been here since the clock was read. */
    if (!LIKELY(now > last))
        return;
    thread->last_ticks = now;
    if (number && !LIKELY(contexts_node(number)->thread == agent_thread.number))
        number = contexts_adopt(number);
    if (number)
        contexts_node(number)->own_ticks += now - last;
}

void calls_settle_time(void)
{
    if (agent.mode == CHANNEL_COUNTS || agent_thread.pid != *agent.pid)
        return;
    charge(agent_thread.shared->running_node, hook_ticks());
    agent_thread.shared->is_settled = true;
}

/* Time passes from one context to another. */
HOT void clock_in(uint32_t from, uint32_t to, bool is_return)
{
    if (agent.mode == CHANNEL_COUNTS)
        return;
    uint64_t now = hook_ticks();
    charge(from, now);
    agent_thread.shared->running_node = to;
    agent_thread.shared->is_settled = false;
    if (!LIKELY(agent.mode != CHANNEL_TIMELINE))
        timeline_add(is_return ? from : to, now, is_return);
}

HOT uint32_t count(struct context_key key, uint32_t traits)
{
    uint32_t number = contexts_find(key) ?: contexts_add(key, traits);
    if (LIKELY(number))
        hook_increment(&contexts_node(number)->calls);
    else
        agent.channel->lost_calls++;
    return number;
}

/* The function has a frame of its own. */
HOT void enter_frame(uintptr_t function, const struct site *hook, struct frame frame,
                     struct mark *mark, uint32_t traits)
{
    struct site spare;
    uintptr_t return_address = frame.return_address;
    const struct site *site = sites_get(return_address - 1, &spare);
    struct caller caller = frames_caller(site, frame);
    struct context_key key = {function, return_address - 1, caller.node, hook->object,
                              site->object};
    uint32_t node = count(key, traits | caller.traits);
    bool has_exit = traits & CHANNEL_NODE_HAS_EXIT;
    if (has_exit)
        clock_in(caller.node, node, false);
    if (!LIKELY(mark))
        return;
    mark->node = node;
    mark->hook = has_exit ? (uint32_t)hook->address : 0;
    atomic_signal_fence(memory_order_release);
    mark->return_address = return_address;
}

HOT struct mark *mark_of(struct frame frame)
{
    return frames_mark(frames_top(frame.caller.sp));
}

void agent_enter_patched(uintptr_t function, uintptr_t return_address, struct hook_registers caller)
{
    struct site spare;
    struct frame frame = {return_address, caller};
    if (agent_is_counting())
        enter_frame(function, sites_get(function, &spare), frame, mark_of(frame),
                    CHANNEL_NODE_PATCHED);
}

/* Returns whether the patched entry of the function has just counted this very call. */
HOT bool is_counted(const struct mark *mark, const struct site *hook, uintptr_t return_address)
{
    if (!mark || !mark->node || mark->return_address != return_address)
        return false;
    const struct channel_node *node = contexts_node(mark->node);
    return node->traits & CHANNEL_NODE_PATCHED &&
           (node->function == site_function(hook) || sites_is_within(hook, node->function));
}

HOT void enter_profiled(const struct site *hook, struct frame frame)
{
    struct mark *mark = mark_of(frame);
    if (!is_counted(mark, hook, frame.return_address))
        enter_frame(site_function(hook), hook, frame, mark, 0);
}

void agent_enter_before_prologue(uintptr_t hook_return, uintptr_t return_address,
                                 struct hook_registers caller)
{
    struct site spare;
    if (agent_is_counting())
        enter_profiled(sites_get(hook_return - 1, &spare), (struct frame){return_address, caller});
}

void agent_enter_after_prologue(uintptr_t hook_return, struct hook_registers registers)
{
    if (!agent_is_counting())
        return;
    struct site spare;
    const struct site *hook = sites_get(hook_return - 1, &spare);
    struct frame frame;
    if (!frames_locate(hook, registers, &frame))
        frame = frames_find_by_pointer(registers);
    enter_profiled(hook, frame);
}

/* The compiler says what the return address is, so a missing or wrong rule can be made up for. */
HOT struct frame locate(const struct site *hook, struct hook_registers registers,
                        uintptr_t return_address)
{
    struct frame frame;
    if (LIKELY(frames_locate(hook, registers, &frame) && frame.return_address == return_address))
        return frame;
    return frames_find_by_return(registers, return_address);
}

/* The inlined calls inside `outer` were left unnoticed, and have been taken for callers since. */
static void abandon(uint32_t innermost, uint32_t outer)
{
    for (struct channel_node *node = contexts_node(innermost);
         node != contexts_node(outer) && node->traits & CHANNEL_NODE_INLINED;
         node = contexts_node(node->parent))
        node->traits |= CHANNEL_NODE_ABANDONED;
}

static void enter_inlined(uintptr_t function, const struct site *hook, struct mark *mark)
{
    uint32_t parent = mark->node;
    /* If this hook's last call is still open, a jump or an exception has left it. */
    for (const struct channel_node *open = contexts_node(parent);
         open->traits & CHANNEL_NODE_INLINED; open = contexts_node(open->parent))
        if (open->site == hook->address)
            parent = open->parent;
    if (!LIKELY(parent == mark->node))
        abandon(mark->node, parent);
    struct context_key key = {function, hook->address, parent, hook->object, hook->object};
    uint32_t node = count(key, CHANNEL_NODE_HAS_EXIT | CHANNEL_NODE_INLINED);
    clock_in(parent, node, false);
    if (contexts_node(node)->traits & CHANNEL_NODE_INLINED)
        mark->node = node;
}

/* A hook has been called for a frame whose mark still holds. The function is inlined there, or has
 * two kinds of hook; or else the marked call is over, and the same site has made another. Returns
 * false for that. */
static bool enter_marked(uintptr_t function, const struct site *hook, struct mark *mark)
{
    struct channel_node *owner = contexts_node(mark->node);
    while (owner->traits & CHANNEL_NODE_INLINED)
        owner = contexts_node(owner->parent);
    if (!mark->hook && owner->function == function) {
        mark->hook = hook->address;
        owner->traits |= CHANNEL_NODE_HAS_EXIT;
        clock_in(owner->parent, mark->node, false);
        return true;
    }
    if (mark->hook == (uint32_t)hook->address || owner->hook_object != hook->object ||
        (function == site_function(hook) && function != owner->function))
        return false;
    enter_inlined(function, hook, mark);
    return true;
}

void agent_enter(uintptr_t function, uintptr_t return_address, uintptr_t hook_return,
                 struct hook_registers registers)
{
    if (!agent_is_counting())
        return;
    struct site spare;
    const struct site *hook = sites_get(hook_return - 1, &spare);
    struct frame frame = locate(hook, registers, return_address);
    struct mark *mark = mark_of(frame);
    if (mark && mark->node && mark->return_address == return_address &&
        enter_marked(function, hook, mark))
        return;
    enter_frame(function, hook, frame, mark, CHANNEL_NODE_HAS_EXIT);
}

void agent_leave(uintptr_t function, uintptr_t return_address, uintptr_t hook_return,
                 struct hook_registers registers)
{
    if (!agent_is_counting())
        return;
    struct site spare;
    /* The hook may itself have been reached by a tail call. */
    uintptr_t cfa =
        hook_return == return_address
            ? registers.sp
            : locate(sites_get(hook_return - 1, &spare), registers, return_address).caller.sp;
    struct mark *mark = frames_peek(frames_top(cfa));
    if (!LIKELY(mark && mark->node))
        return;
    uint32_t number = mark->node;
    const struct channel_node *node = contexts_node(number);
    for (; node->function != function; node = contexts_node(number = node->parent))
        if (!(node->traits & CHANNEL_NODE_INLINED))
            return;
    if (!LIKELY(number == mark->node))
        abandon(mark->node, number);
    mark->node = node->traits & CHANNEL_NODE_INLINED ? node->parent : 0;
    clock_in(number, node->parent, true);
}
