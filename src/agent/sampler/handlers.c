/* The program's signal handlers. One that asks for an alternate stack, in a thread that has set
 * none, must run on the thread's own stack; but the kernel finds the agent's side stack there. So
 * such a handler is installed behind a relay, which moves the signal's frame to where it belongs.
 * The program sees its own handler, flags and mask. */
#include <link.h>
#include <string.h>

#include "agent/sampler/nesting.h"
#include "agent/sampler/own_stack.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/side_stack.h"
#include "agent/sampler/start.h"
#include "agent/sampler/timer.h"
#include "arch/host.h"
#include "arch/host_traits.h"
#include "arch/live.h"

enum {
    MARGIN = 256, /* more than a red zone, or what a frame has below its context and information */
    FRAME_ALIGNMENT = 64,
    HANDLER_FRAMES_SIZE = 8 << 10, /* what a program's handler is assumed to need */
};

typedef void handler(int, siginfo_t *, void *);

/* What the program has asked for. */
struct wish {
    handler *function;
    uint64_t mask;
    int flags;
};

static volatile struct wish relayed[NSIG];

/* What the thread's latest call such as sigsuspend let in. A context lacks that mask, and has the
 * one that comes back after the wait. */
static _Thread_local volatile uint64_t open_in_wait;

static uint64_t *first_word(sigset_t *set)
{
    return set->__val;
}

/* A signal that the context has blocked can only have come in such a wait. */
static uint64_t mask_at_arrival(uint64_t signal_bit, ucontext_t *context)
{
    uint64_t saved = *first_word(&context->uc_sigmask);
    return saved & open_in_wait & signal_bit ? ~open_in_wait : saved;
}

/* The agent's signal is kept out of a handler whose alternate stack has no room for both. */
static uint64_t mask_in_handler(int number, ucontext_t *context)
{
    const stack_t *stack = &context->uc_stack;
    bool is_tight =
        stack->ss_size && stack->ss_size < 2 * process.signal_stack_size + HANDLER_FRAMES_SIZE;
    uint64_t bit = UINT64_C(1) << (number - 1);
    return mask_at_arrival(bit, context) | relayed[number].mask |
           (relayed[number].flags & SA_NODEFER ? 0 : bit) | (is_tight ? TIMER_SIGNAL_BIT : 0);
}

static uintptr_t frame_start(const struct live_handler *call)
{
    return MIN((uintptr_t)call->info, (uintptr_t)call->context) - MARGIN;
}

static uintptr_t stack_end(const ucontext_t *context)
{
    return (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size;
}

/* Copies a frame from the top of the alternate stack to below `sp`, and returns the handler's call
 * as it is there. A context has pointers to the rest of its frame. */
static struct live_handler copy_frame(struct live_handler call, uintptr_t sp)
{
    uintptr_t start = frame_start(&call), end = stack_end(call.context);
    uintptr_t shift = (sp - MARGIN - end) & -(uintptr_t)FRAME_ALIGNMENT;
    post_copy((void *)(start + shift), (const void *)start, end - start);
    call.info = (siginfo_t *)((uintptr_t)call.info + shift);
    call.context = (ucontext_t *)((uintptr_t)call.context + shift);
    uintptr_t last = MIN((uintptr_t)(call.context + 1), end + shift) - sizeof last;
    for (uintptr_t *word = (uintptr_t *)&call.context->uc_mcontext; (uintptr_t)word <= last; word++)
        if (start <= *word && *word < end)
            *word += shift;
    return call;
}

static __attribute__((noinline)) uintptr_t interrupted_sp(const ucontext_t *context)
{
    struct registers registers;
    live_registers_from_context(context, &registers);
    return registers.value[host_arch->sp];
}

/* The stack pointer below which the handler is to run, or 0 for where it is. Under a filter, only
 * the relay's return can set the mask, so there a frame moves down its alternate stack. */
static uintptr_t choose_place(const ucontext_t *context)
{
    uintptr_t bottom = (uintptr_t)context->uc_stack.ss_sp, size = context->uc_stack.ss_size;
    bool is_aside = side_stack_holds(context);
    if (host_has_shadow_stack() || (uintptr_t)context - bottom >= size ||
        (!is_aside && (confinement == CONFINEMENT_NONE ||
                       size < 2 * process.signal_stack_size + HANDLER_FRAMES_SIZE)))
        return 0;
    uintptr_t sp = interrupted_sp(context);
    if (sp - bottom < size)
        return 0;
    return is_aside ? (own_stack_may_hold(sp) ? sp : 0)
                    : (uintptr_t)__builtin_frame_address(0) - 2 * MARGIN;
}

/* Returns whether the handler will start when the relay returns. */
static __attribute__((noinline)) bool prepare(int number, siginfo_t *info, ucontext_t *context)
{
    uint64_t mask = mask_in_handler(number, context);
    uintptr_t place = choose_place(context);
    if (!place) {
        if (confinement != CONFINEMENT_FILTER)
            SYSTEM_CALL(rt_sigprocmask, (long)SIG_SETMASK, &mask, NULL, sizeof mask);
        return false;
    }
    struct live_handler call = {(uintptr_t)relayed[number].function, (uintptr_t)process.return_stub,
                                number, info, context};
    call = copy_frame(call, place);
    live_divert(context, &call);
    *first_word(&context->uc_sigmask) = mask;
    return true;
}

/* It starts with all signals blocked, and ends with a jump. A program that has learnt its address
 * beneath the C library may call it like any function. */
static void relay(int number, siginfo_t *info, void *context)
{
    if (__builtin_return_address(0) != process.return_stub || !prepare(number, info, context))
        relayed[number].function(number, info, context);
}

/* The Go runtime finds the side stack beneath the C library, and then counts on it. */
static bool is_go(const void *function)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)function, &found) != 0)
        return false;
    const ElfW(Ehdr) *header = found.dlfo_map_start;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > (size_t)getpagesize())
        return false;
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    for (const ElfW(Phdr) *at = segments; at != segments + header->e_phnum; at++) {
        static const char owner[] = "Go\0";
        if (at->p_type == PT_NOTE && memmem((void *)(found.dlfo_link_map->l_addr + at->p_vaddr),
                                            at->p_filesz, owner, sizeof owner))
            return true;
    }
    return false;
}

static bool needs_relay(int number, const struct sigaction *action)
{
    if (!action || !(action->sa_flags & SA_ONSTACK) || action->sa_handler == SIG_DFL ||
        action->sa_handler == SIG_IGN || action->sa_sigaction == relay || number <= 0 ||
        number >= NSIG)
        return false;
    start_agent();
    return process.mailbox && process.mailbox->period_ns && !is_go(action->sa_sigaction);
}

static struct wish wish_for(int number)
{
    return number > 0 && number < NSIG ? relayed[number] : (struct wish){0};
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct wish before = wish_for(number);
    bool is_one_shot = before.flags & SA_RESETHAND && nesting_handlers[number] == before.function;
    struct sigaction relaying;
    if (needs_relay(number, action)) {
        relaying = *action;
        uint64_t unblockable = UINT64_C(1) << (SIGKILL - 1) | UINT64_C(1) << (SIGSTOP - 1);
        relayed[number] = (struct wish){
            action->sa_sigaction, *first_word(&relaying.sa_mask) & ~unblockable, action->sa_flags};
        relaying.sa_sigaction = relay;
        relaying.sa_flags |= SA_SIGINFO;
        *first_word(&relaying.sa_mask) = UINT64_MAX;
        action = &relaying;
    }
    int result = REAL(sigaction)(number, action, old);
    if (result != 0)
        return result;
    if (action)
        nesting_handlers[number] =
            action == &relaying ? relayed[number].function : action->sa_sigaction;
    /* The kernel resets only the function of a one-shot handler. */
    if (old && (old->sa_sigaction == relay || (old->sa_handler == SIG_DFL && is_one_shot))) {
        if (old->sa_sigaction == relay)
            old->sa_sigaction = before.function;
        old->sa_flags = (old->sa_flags & ~SA_SIGINFO) | (before.flags & SA_SIGINFO);
        *first_word(&old->sa_mask) = before.mask;
    }
    return result;
}

static sighandler_t after_setting(int number, void *function, void *old)
{
    if (old != SIG_ERR)
        nesting_handlers[number] = function;
    return old == relay ? (void *)relayed[number].function : old;
}

#define DEFINE_SETTER(name)                                                                        \
    EXPORTED sighandler_t wrap_##name(int number, sighandler_t function) __asm__(#name);           \
    sighandler_t wrap_##name(int number, sighandler_t function)                                    \
    {                                                                                              \
        return after_setting(number, function, REAL(name)(number, function));                      \
    }

REAL_HANDLER_SETTERS(DEFINE_SETTER)

/* Each ends with a jump. */
#define DEFINE_WAIT(name, mask)                                                                    \
    EXPORTED int wrap_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);       \
    int wrap_##name(long a, long b, long c, long d, long e, long f)                                \
    {                                                                                              \
        if (mask)                                                                                  \
            open_in_wait = ~*first_word((sigset_t *)(mask));                                       \
        return REAL(name)(a, b, c, d, e, f);                                                       \
    }

DEFINE_WAIT(__ppoll_chk, d)
DEFINE_WAIT(epoll_pwait, e)
DEFINE_WAIT(epoll_pwait2, e)
DEFINE_WAIT(ppoll, d)
DEFINE_WAIT(pselect, f)
DEFINE_WAIT(sigsuspend, a)
