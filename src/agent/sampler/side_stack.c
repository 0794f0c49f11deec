#include "agent/sampler/side_stack.h"

#include "agent/sampler/process.h"
#include "agent/sampler/threads.h"
#include "agent/sampler/timer.h"

enum {
    /* The agent needs little, but a handler of the program's that asks for an alternate stack,
     * and has been given none, runs here too. */
    SIDE_STACK_SIZE = 512 << 10,
    GUARD_SIZE = 64 << 10,
    AGENTS_FRAMES_SIZE = 1 << 10,
    HANDLERS_FRAMES_SIZE = 8 << 10, /* what a program's handler is assumed to need */
};

/* What the program has set, if that could not hold a signal and the side stack has stayed. */
static _Thread_local stack_t pretended;

/* Some alternate stack has no room for the agent's signal on top of one of the program's. */
static _Atomic bool is_any_tight;

void *side_stack_create(void)
{
    char *guard = REAL(mmap)(NULL, GUARD_SIZE + SIDE_STACK_SIZE, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED)
        return NULL;
    if (REAL(mprotect)(guard + GUARD_SIZE, SIDE_STACK_SIZE, PROT_READ | PROT_WRITE) == 0)
        return guard + GUARD_SIZE;
    side_stack_destroy(guard + GUARD_SIZE);
    return NULL;
}

void side_stack_destroy(void *stack)
{
    munmap((char *)stack - GUARD_SIZE, GUARD_SIZE + SIDE_STACK_SIZE);
}

static stack_t current_stack(void)
{
    stack_t current = {.ss_flags = SS_DISABLE};
    SYSTEM_CALL(sigaltstack, NULL, &current);
    return current;
}

static bool is_side_stack(const stack_t *stack)
{
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_sp == this_thread.side_stack;
}

static void use_side_stack(void)
{
    SYSTEM_CALL(sigaltstack,
                &(stack_t){.ss_sp = this_thread.side_stack, .ss_size = SIDE_STACK_SIZE}, NULL);
}

void side_stack_enter(void *stack)
{
    this_thread.side_stack = stack;
    if (stack && current_stack().ss_flags & SS_DISABLE)
        use_side_stack();
}

void side_stack_leave(void)
{
    stack_t current = current_stack();
    if (!this_thread.side_stack ||
        (is_side_stack(&current) &&
         SYSTEM_CALL(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0))
        return;
    side_stack_destroy(this_thread.side_stack);
    this_thread.side_stack = NULL;
}

/* Keeps the agent's signal out of the handlers that run on an alternate stack. */
static void shield_handlers(void)
{
    for (long number = 1; number < NSIG; number++) {
        struct kernel_action action = {0};
        SYSTEM_CALL(rt_sigaction, number, NULL, &action, sizeof action.mask);
        if (!(action.flags & SA_ONSTACK) || action.mask & TIMER_SIGNAL_BIT ||
            action.handler == SIG_DFL || action.handler == SIG_IGN)
            continue;
        action.mask |= TIMER_SIGNAL_BIT;
        SYSTEM_CALL(rt_sigaction, number, &action, NULL, sizeof action.mask);
    }
}

static void adapt_to_new_stack(void)
{
    KEEP_ERRNO;
    stack_t current = current_stack();
    size_t for_agent = timer_signal_frame_size() + AGENTS_FRAMES_SIZE;
    bool is_usable = !(current.ss_flags & SS_DISABLE) && current.ss_size >= for_agent;
    threads_notice_stack(&current);
    pretended = is_usable ? (stack_t){0} : current;
    if (!is_usable)
        use_side_stack();
    else if (current.ss_size < for_agent + timer_signal_frame_size() + HANDLERS_FRAMES_SIZE &&
             !atomic_exchange(&is_any_tight, true))
        shield_handlers();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = REAL(sigaltstack)(stack, old);
    if (result != 0 || !this_thread.side_stack)
        return result;
    if (old && is_side_stack(old))
        *old = pretended.ss_size ? pretended : (stack_t){.ss_flags = SS_DISABLE};
    if (stack)
        adapt_to_new_stack();
    return result;
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction shielded;
    if (is_any_tight && action && action->sa_flags & SA_ONSTACK) {
        shielded = *action;
        shielded.sa_mask.__val[0] |= TIMER_SIGNAL_BIT;
        action = &shielded;
    }
    return REAL(sigaction)(number, action, old);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
