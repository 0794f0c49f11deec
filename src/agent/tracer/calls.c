/* Counts and times calls: the agent's side of arch/hooks.h.
 *
 * Only self time is kept. Each hook gives the time since the thread's last one to the function that
 * was running: at an entry the caller, at an exit the function itself. */
#include "agent/tracer/agent.h"
#include "agent/tracer/durations.h"
#include "agent/tracer/timeline.h"

HOT void run_in(uint32_t number)
{
    struct channel_thread *thread = agent_thread.shared;
    thread->running_node = number;
    thread->is_settled = false;
}

/* A context with exit hooks has been running until now. Unless a signal or a search has put that in
 * doubt, what it had called is over: since some time after the last hook. */
HOT void clock_out_of(struct caller running, uint64_t now)
{
    uint64_t seen_ticks = agent_thread.shared->last_ticks;
    contexts_charge(running.node, now);
    uint32_t last = contexts_running();
    if (running.node == last)
        return;
    agent_thread.stray_node = last;
    if (!running.traits && !running.was_interrupted &&
        contexts_node(running.node)->traits & CHANNEL_NODE_HAS_EXIT)
        durations_end_between(running.node, last, seen_ticks, CHANNEL_EVENT_UNFINISHED);
}

/* The mark is NULL for an inlined call. */
HOT void clock_entry(struct caller caller, uint32_t node, struct mark *mark)
{
    if (agent.mode == CHANNEL_COUNTS)
        return;
    uint64_t now = hook_ticks();
    clock_out_of(caller, now);
    run_in(node);
    if (node && contexts_is_own(node))
        durations_begin(node, mark, now);
    if (!LIKELY(agent.mode != CHANNEL_TIMELINE))
        timeline_add(node, now, CHANNEL_EVENT_ENTRY);
}

HOT void clock_return(uint32_t node, uint32_t parent, const struct mark *mark)
{
    if (agent.mode == CHANNEL_COUNTS)
        return;
    uint64_t now = hook_ticks();
    clock_out_of((struct caller){node}, now);
    run_in(parent);
    if (contexts_is_own(node))
        durations_end(node, mark, now);
    if (!LIKELY(agent.mode != CHANNEL_TIMELINE))
        timeline_add(node, now, CHANNEL_EVENT_RETURN);
}

/* Whether time can pass from that context to another by clock_quickly. */
HOT bool is_clock_quick(uint32_t from)
{
    return LIKELY(agent.mode == CHANNEL_TIMES && agent_thread.shared->running_node == from &&
                  contexts_is_own(from));
}

/* Returns the time. */
HOT uint64_t clock_quickly(uint32_t from, uint32_t to)
{
    uint64_t *own_ticks = &contexts_node(from)->own_ticks, now = hook_ticks();
    uint64_t ticks = contexts_take_ticks(now);
    *own_ticks += ticks;
    run_in(to);
    return now;
}

/* The return address comes last, since it makes the mark hold. */
HOT void set_mark(struct mark *mark, uintptr_t return_address, uint32_t node, uint32_t hook)
{
    mark->node = node;
    mark->hook = hook;
    atomic_signal_fence(memory_order_release);
    mark->return_address = return_address;
}

static OUT_OF_LINE uint32_t add_context(struct context_key key, uint32_t traits)
{
    struct site spare;
    return contexts_add(key, traits, sites_get(key.function, &spare)->object);
}

HOT uint32_t count(struct context_key key, uint32_t traits)
{
    uint32_t number = contexts_find(key) ?: add_context(key, traits);
    if (LIKELY(number))
        hook_increment(&contexts_node(number)->calls);
    else if (!agent.has_left)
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
    if (traits & CHANNEL_NODE_HAS_EXIT)
        clock_entry(caller, node, mark);
    if (LIKELY(mark))
        set_mark(mark, return_address, node, traits == CHANNEL_NODE_HAS_EXIT ? hook->address : 0);
}

HOT struct mark *mark_of(struct frame frame)
{
    uintptr_t slot = frames_top(frame.caller.sp);
    struct mark *mark = frames_peek_in(frames_recent, slot);
    if (LIKELY(mark))
        return mark;
    mark = frames_mark(slot);
    frames_focus(slot);
    return mark;
}

/* Nearly every call is one that was made before, by a traced function, from a plain site. This
 * counts and times it as enter_frame would, but calls nothing, and so has fewer registers to save.
 * For any other it changes nothing, and returns 0. */
HOT uint32_t count_again(uintptr_t function, const struct site *hook, const struct site *site,
                         struct frame frame, struct mark *mark, bool is_timed)
{
    uintptr_t outer_cfa = frames_cfa_sum(site, frame.caller);
    uint32_t parent = frames_plain_context(site, frame.caller, outer_cfa,
                                           frames_peek_in(frames_recent, frames_top(outer_cfa)));
    if (!LIKELY(parent))
        return 0;
    uint32_t node = contexts_find((struct context_key){function, frame.return_address - 1, parent,
                                                       hook->object, site->object});
    if (!LIKELY(node && (!is_timed || is_clock_quick(parent))))
        return 0;
    hook_increment(&contexts_node(node)->calls);
    if (is_timed)
        durations_begin(node, mark, clock_quickly(parent, node));
    return node;
}

static OUT_OF_LINE void enter_patched_anywhere(uintptr_t function, uintptr_t return_address,
                                               struct hook_registers caller, uint32_t traits)
{
    struct site spare;
    struct frame frame = {return_address, caller};
    if (agent_is_counting())
        enter_frame(function, sites_get(function, &spare), frame, mark_of(frame), traits);
}

HOT bool enter_patched_again(uintptr_t function, struct frame frame, bool is_timed)
{
    if (!LIKELY(agent_has_joined()))
        return false;
    const struct site *hook = sites_get_known(function);
    const struct site *site = sites_get_plain(frame.return_address - 1);
    struct mark *mark = frames_peek_in(frames_recent, frames_top(frame.caller.sp));
    uint32_t node =
        LIKELY(hook && site && mark) ? count_again(function, hook, site, frame, mark, is_timed) : 0;
    if (LIKELY(node))
        set_mark(mark, frame.return_address, node, 0);
    return node;
}

void agent_enter_patched(uintptr_t function, uintptr_t return_address, struct hook_registers caller)
{
    if (!LIKELY(enter_patched_again(function, (struct frame){return_address, caller}, false)))
        enter_patched_anywhere(function, return_address, caller, CHANNEL_NODE_PATCHED);
}

/* Without the clock, the function's time is sampled. */
void agent_enter_timed(uintptr_t function, uintptr_t return_address, struct hook_registers caller)
{
    if (!LIKELY(agent.mode != CHANNEL_COUNTS))
        agent_enter_patched(function, return_address, caller);
    else if (!LIKELY(enter_patched_again(function, (struct frame){return_address, caller}, true)))
        enter_patched_anywhere(function, return_address, caller,
                               CHANNEL_NODE_PATCHED | CHANNEL_NODE_EXIT_PATCHED |
                                   CHANNEL_NODE_HAS_EXIT);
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
    for (uint32_t node = innermost; node != outer && contexts_is_inlined(node);
         node = contexts_parent(node))
        contexts_node(node)->traits |= CHANNEL_NODE_ABANDONED;
}

static void enter_inlined(uintptr_t function, const struct site *hook, struct mark *mark)
{
    uint32_t parent = mark->node;
    /* If this hook's last call is still open, a jump or an exception has left it. */
    for (uint32_t open = parent; contexts_is_inlined(open); open = contexts_parent(open))
        if (contexts_node(open)->site == hook->address)
            parent = contexts_parent(open);
    if (!LIKELY(parent == mark->node))
        abandon(mark->node, parent);
    struct context_key key = {function, hook->address, parent, hook->object, hook->object};
    uint32_t node = count(key, CHANNEL_NODE_HAS_EXIT | CHANNEL_NODE_INLINED);
    clock_entry((struct caller){parent}, node, NULL);
    if (contexts_is_inlined(node))
        mark->node = node;
}

/* A hook has been called for a frame whose mark still holds. The function is inlined there, or has
 * two kinds of hook; or else the marked call is over, and the same site has made another. Returns
 * false for that. */
static bool enter_marked(uintptr_t function, const struct site *hook, struct mark *mark)
{
    uint32_t number = mark->node;
    while (contexts_is_inlined(number))
        number = contexts_parent(number);
    struct channel_node *owner = contexts_node(number);
    if (owner->traits & CHANNEL_NODE_EXIT_PATCHED)
        return false;
    if (!mark->hook && owner->function == function) {
        mark->hook = hook->address;
        owner->traits |= CHANNEL_NODE_HAS_EXIT;
        clock_entry((struct caller){contexts_parent(number)}, mark->node, mark);
        return true;
    }
    if (mark->hook == (uint32_t)hook->address || owner->hook_object != hook->object ||
        (function == site_function(hook) && function != owner->function))
        return false;
    enter_inlined(function, hook, mark);
    return true;
}

HOT void enter_located(uintptr_t function, const struct site *hook, struct frame frame,
                       struct mark *mark)
{
    if (!(mark && mark->node && mark->return_address == frame.return_address &&
          enter_marked(function, hook, mark)))
        enter_frame(function, hook, frame, mark, CHANNEL_NODE_HAS_EXIT);
}

static OUT_OF_LINE void enter_anywhere(uintptr_t function, uintptr_t return_address,
                                       uintptr_t hook_return, struct hook_registers registers)
{
    if (!agent_is_counting())
        return;
    struct site spare;
    const struct site *hook = sites_get(hook_return - 1, &spare);
    struct frame frame = locate(hook, registers, return_address);
    enter_located(function, hook, frame, mark_of(frame));
}

static OUT_OF_LINE void enter_at_plain_site(uintptr_t function, uintptr_t return_address,
                                            const struct site *hook,
                                            struct hook_registers registers, struct mark *mark)
{
    uintptr_t cfa = frames_cfa_sum(hook, registers);
    struct frame frame = {return_address, {cfa, frames_caller_fp(hook, registers, cfa)}};
    enter_located(function, hook, frame, mark);
}

/* The CFA of the frame that called a hook; or 0, unless the hook's site is plain and its rule leads
 * to the return address. */
HOT uintptr_t plain_cfa(const struct site *hook, struct hook_registers registers,
                        uintptr_t return_address)
{
    if (!LIKELY(hook))
        return 0;
    uintptr_t cfa = frames_cfa_sum(hook, registers);
    return LIKELY(frames_return_address(hook, registers, cfa) == return_address) ? cfa : 0;
}

HOT bool enter_again(uintptr_t function, uintptr_t return_address, const struct site *hook,
                     struct hook_registers registers, uintptr_t cfa, struct mark *mark)
{
    const struct site *site = sites_get_plain(return_address - 1);
    if (!LIKELY(site))
        return false;
    bool needs_fp = site->cfa_base == SITE_BASE_FP || !HOST_CALL_PUSHES;
    struct frame frame = {return_address,
                          {cfa, needs_fp ? frames_caller_fp(hook, registers, cfa) : 0}};
    uint32_t node = count_again(function, hook, site, frame, mark, agent.mode != CHANNEL_COUNTS);
    if (LIKELY(node))
        set_mark(mark, return_address, node, hook->address);
    return node;
}

void agent_enter(uintptr_t function, uintptr_t return_address, uintptr_t hook_return,
                 struct hook_registers registers)
{
    const struct site *hook = LIKELY(agent_has_joined()) ? sites_get_plain(hook_return - 1) : NULL;
    uintptr_t cfa = plain_cfa(hook, registers, return_address);
    struct mark *mark = LIKELY(cfa) ? frames_peek_in(frames_recent, frames_top(cfa)) : NULL;
    if (!LIKELY(mark))
        enter_anywhere(function, return_address, hook_return, registers);
    else if (!LIKELY(!mark->node &&
                     enter_again(function, return_address, hook, registers, cfa, mark)))
        enter_at_plain_site(function, return_address, hook, registers, mark);
}

static OUT_OF_LINE void leave_marked(uintptr_t function, struct mark *mark)
{
    uint32_t number = mark->node;
    for (; number && contexts_node(number)->function != function; number = contexts_parent(number))
        if (!contexts_is_inlined(number))
            return;
    if (!number)
        return;
    if (!LIKELY(number == mark->node))
        abandon(mark->node, number);
    uint32_t parent = contexts_parent(number);
    mark->node = contexts_is_inlined(number) ? parent : 0;
    clock_return(number, parent, mark);
}

/* The hook may itself have been reached by a tail call, and so have no site. */
static OUT_OF_LINE void leave_anywhere(uintptr_t function, uintptr_t return_address,
                                       uintptr_t hook_return, struct hook_registers registers)
{
    if (!agent_is_counting())
        return;
    struct site spare;
    uintptr_t cfa =
        hook_return == return_address
            ? registers.sp
            : locate(sites_get(hook_return - 1, &spare), registers, return_address).caller.sp;
    struct mark *mark = frames_peek(frames_top(cfa));
    if (mark)
        leave_marked(function, mark);
    frames_focus(frames_top(cfa));
}

/* Is to leave_marked what count_again is to enter_frame. */
HOT bool leave_innermost(uintptr_t function, struct mark *mark)
{
    uint32_t number = mark->node;
    bool is_timed = agent.mode != CHANNEL_COUNTS;
    if (!LIKELY(number && contexts_node(number)->function == function &&
                (!is_timed || is_clock_quick(number))))
        return false;
    uint32_t parent = contexts_parent(number);
    mark->node = contexts_is_inlined(number) ? parent : 0;
    if (is_timed)
        durations_end(number, mark, clock_quickly(number, parent));
    return true;
}

void agent_leave(uintptr_t function, uintptr_t return_address, uintptr_t hook_return,
                 struct hook_registers registers)
{
    struct mark *mark = NULL;
    if (LIKELY(agent_has_joined())) {
        uintptr_t cfa = hook_return == return_address ? registers.sp
                                                      : plain_cfa(sites_get_plain(hook_return - 1),
                                                                  registers, return_address);
        mark = frames_peek_in(frames_recent, frames_top(cfa));
    }
    if (!LIKELY(mark))
        leave_anywhere(function, return_address, hook_return, registers);
    else if (!LIKELY(leave_innermost(function, mark)))
        leave_marked(function, mark);
}

/* The context of the timed call that ends here, or 0: untimed functions may share the code. */
HOT uint32_t timed_context(const struct mark *mark, uintptr_t return_address)
{
    return LIKELY(mark && mark->return_address == return_address &&
                  contexts_node(mark->node)->traits & CHANNEL_NODE_EXIT_PATCHED)
               ? mark->node
               : 0;
}

static OUT_OF_LINE void leave_timed_anywhere(uintptr_t target, uintptr_t return_address,
                                             uintptr_t slot)
{
    if (!agent_is_counting())
        return;
    struct site spare;
    struct mark *mark = frames_peek(slot);
    uint32_t number = timed_context(mark, return_address);
    if (!number)
        return;
    uintptr_t function = contexts_node(number)->function;
    if (target && target != function && sites_is_within(sites_get(target, &spare), function))
        return;
    mark->node = 0;
    clock_return(number, contexts_parent(number), mark);
    frames_focus(slot);
}

void agent_leave_timed(uintptr_t target, uintptr_t return_address, struct hook_registers caller)
{
    uintptr_t slot = frames_top(caller.sp);
    struct mark *mark =
        LIKELY(!target && agent_has_joined()) ? frames_peek_in(frames_recent, slot) : NULL;
    uint32_t number = timed_context(mark, return_address);
    if (!LIKELY(number && is_clock_quick(number)))
        return leave_timed_anywhere(target, return_address, slot);
    mark->node = 0;
    durations_end(number, mark, clock_quickly(number, contexts_parent(number)));
}

void agent_land(uintptr_t address, struct hook_registers registers)
{
    if (!agent_is_counting() || agent.mode == CHANNEL_COUNTS)
        return;
    uintptr_t slot = frames_top(registers.sp);
    if (timed_context(frames_peek(slot), address)) /* that call's tail call has returned */
        return leave_timed_anywhere(0, address, slot);
    struct site spare;
    struct caller frame = frames_unwind(sites_get(address, &spare), registers);
    uint32_t left = contexts_running();
    if (frame.traits || frame.was_interrupted)
        return;
    uint64_t now = hook_ticks();
    contexts_charge(left, now);
    durations_end_between(frame.node, left, now, CHANNEL_EVENT_UNWOUND);
    /* An unwinder that is traced too makes its last calls on a stack that it has half rewritten. */
    durations_end_between(frame.node, agent_thread.stray_node, now, CHANNEL_EVENT_UNWOUND);
    run_in(frame.node);
}
