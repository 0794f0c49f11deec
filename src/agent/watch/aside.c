/* No handler may run on a side stack. It could need more than there is; a garbage collector's would
 * scan from there to the thread's own; and the kernel would take an alternate stack that the thread
 * has left for free, and overwrite it. But blocking signals costs as much as counting a call, so a
 * thread with plenty of its own stack stays there. */
#include "agent/watch/aside.h"

#include "agent/sampler/own_stack.h"
#include "arch/side_call.h"

enum { PLENTY = 32 << 10 };

static __typeof__(setcontext) *next_setcontext;
static __typeof__(swapcontext) *next_swapcontext;

void aside_start(void)
{
    WATCH_FIND(setcontext);
    WATCH_FIND(swapcontext);
}

bool aside_is_needed(void)
{
    uint64_t sp = (uintptr_t)__builtin_frame_address(0);
    return sp >= own_stack.top || own_stack.has_inner_stack ||
           !(LIKELY(sp - PLENTY >= own_stack.granted) || own_stack_holds(sp - PLENTY));
}

uint64_t aside_set_mask(uint64_t mask)
{
    uint64_t old;
    SYSTEM_CALL(rt_sigprocmask, (long)SIG_SETMASK, &mask, &old, sizeof mask);
    return old;
}

void aside_run(struct aside *aside, void (*function)(void *), void *argument)
{
    getcontext(&aside->origin);
    aside->is_in_use = true;
    side_call(function, argument, aside->stack + sizeof aside->stack);
    aside->is_in_use = false;
}

/* Both end with a jump, so the context that is saved is the program's. */
EXPORTED int setcontext(const ucontext_t *context)
{
    own_stack_notice_other(&context->uc_stack);
    return WATCH_NEXT(setcontext)(context);
}

EXPORTED int swapcontext(ucontext_t *old, const ucontext_t *context)
{
    own_stack_notice_other(&context->uc_stack);
    return WATCH_NEXT(swapcontext)(old, context);
}
