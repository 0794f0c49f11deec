#include "count/engine/signals.h"

#include "count/engine/cache.h"
#include "count/engine/stretches.h"

#define BIT(signal) (1UL << ((signal)-1))

#define FAULTS      (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE))
#define OURS        (FAULTS | BIT(SIGTRAP))
#define UNBLOCKABLE (BIT(SIGKILL) | BIT(SIGSTOP))
#define QUIET       (~(OURS | UNBLOCKABLE))

/* The C library hides these. */
enum { FLAG_RESTORER = 0x04000000, FLAG_TAG_BITS = 0x800, STACK_AUTODISARM = INT32_MIN };

#define KNOWN_FLAGS                                                                                \
    (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER |             \
     SA_RESETHAND | FLAG_RESTORER | FLAG_TAG_BITS)

static bool has_handler(const struct signal_action *action)
{
    return action->handler != (uintptr_t)SIG_DFL && action->handler != (uintptr_t)SIG_IGN;
}

static bool is_fault(const siginfo_t *info)
{
    return BIT(info->si_signo) & FAULTS && info->si_code > 0;
}

static void set_mask(uint64_t mask, uint64_t *old)
{
    OWN_CALL(rt_sigprocmask, SIG_SETMASK, &mask, old, sizeof mask);
}

static void send_again(const siginfo_t *info)
{
    OWN_CALL(rt_tgsigqueueinfo, OWN_CALL(getpid, 0), OWN_CALL(gettid, 0), info->si_signo, info);
}

static void keep(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    struct thread_signals *signals = &thread->signals;
    if (thread->machine.has_signal || signals->is_quiet) {
        if (signals->postponed_count < COUNT_OF(signals->postponed))
            signals->postponed[signals->postponed_count++] = *info;
        return;
    }
    uint64_t *mask = (uint64_t *)&context->uc_sigmask;
    signals->pending = *info;
    signals->mask = *mask;
    *mask = QUIET;
    machine_signal_note(&thread->machine, context);
    thread->machine.has_signal = true;
}

/* Takes the thread out of its block, if it is before one of the program's instructions or has
 * faulted in one. */
static bool take_from_block(struct thread *thread, ucontext_t *context, bool has_faulted)
{
    const uint8_t *pc = machine_signal_pc(context);
    const struct block *block = thread->is_inside ? cache_block_at(pc) : NULL;
    if (!block)
        return false;
    unsigned index = block->stretch.length - 1, offset = pc - block->body;
    while (index && block->translations[index].offset > offset)
        index--;
    if (!has_faulted && block->translations[index].offset != offset)
        return false;
    uint8_t borrowed = offset < block->translations[0].offset ? MACHINE_BORROWED_USUALLY
                       : offset > block->translations[index].offset
                           ? block->translations[index].borrowed
                           : 0;
    machine_signal_take(&thread->machine, context, borrowed);
    thread->machine.pc = block->address + stretches_offset(&block->stretch, index);
    thread->interrupted = block;
    thread->interrupted_at = index;
    return true;
}

/* The fault for an address that cannot exist is raised at the jump, not at its target. */
static bool take(struct thread *thread, ucontext_t *context, bool has_faulted)
{
    bool has_jumped = has_faulted || (uintptr_t)machine_signal_pc(context) == thread->machine.pc;
    if (!thread->is_astray || !has_jumped)
        return take_from_block(thread, context, has_faulted);
    machine_signal_take(&thread->machine, context, 0);
    return true;
}

static _Noreturn void refuse_own_fault(const ucontext_t *context)
{
    char text[COUNTS_TEXT_SIZE] = "the translator has crashed at 0x";
    own_append_number(text, sizeof text, (uintptr_t)machine_signal_pc(context), 16);
    connection_refuse(OBSTACLE_FAILURE, text);
}

/* A signal that finds the thread within the engine's additions has it step on from there, one
 * instruction at a time. */
static void handle(int number, siginfo_t *info, void *context)
{
    struct thread *thread = thread_of(machine_current_thread());
    uintptr_t pc = (uintptr_t)machine_signal_pc(context);
    bool had_signal = thread->machine.has_signal, is_step = machine_signal_is_step(context, info);
    if (is_fault(info) && machine_signal_in_copy(context))
        return;
    if (is_step && !had_signal)
        connection_refuse(OBSTACLE_INSTRUCTION, "single-stepping by the trap flag");
    bool is_in_translation = cache_overlaps(pc, pc + 1);
    bool is_taken = take(thread, context, is_fault(info));
    /* A program can also send itself what looks like a fault. */
    if (is_fault(info) && !is_taken &&
        (!thread->is_in_system_call || had_signal || thread->signals.is_quiet))
        refuse_own_fault(context);
    if (is_fault(info) && is_taken && (uintptr_t)info->si_addr == pc)
        info->si_addr = (void *)thread->machine.pc;
    /* A fault will happen again after the signal that came first. */
    if (!is_step && !(is_fault(info) && had_signal))
        keep(thread, info, context);
    if (!is_taken && thread->machine.has_signal)
        machine_signal_step(context, is_in_translation);
    if (is_in_translation && !(BIT(number) & OURS))
        connection_note(SIGN_SIGNALS);
}

static long install(int number, const struct signal_action *action)
{
    struct signal_action real = *action;
    if (has_handler(action) || BIT(number) & OURS) {
        uint64_t kept = has_handler(action) ? SA_NOCLDSTOP | SA_NOCLDWAIT | SA_RESTART : 0;
        real = (struct signal_action){(uintptr_t)handle,
                                      (action->flags & kept) | (kept ? 0 : SA_RESTART) |
                                          SA_SIGINFO | SA_ONSTACK | FLAG_RESTORER,
                                      (uintptr_t)machine_signal_return, UINT64_MAX};
    }
    return OWN_CALL(rt_sigaction, number, &real, NULL, sizeof real.mask);
}

static void install_plainly(int number, void (*handler)(int))
{
    OWN_CALL(rt_sigaction, number, &(struct signal_action){(uintptr_t)handler}, NULL,
             sizeof(uint64_t));
}

void signals_init(struct process *process)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        struct signal_action *action = &process->actions[number];
        OWN_CALL(rt_sigaction, number, NULL, action, sizeof action->mask);
        if (BIT(number) & OURS)
            install(number, action);
    }
}

void signals_pass_on_ignored(const struct process *process, bool passes)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        if (!(BIT(number) & OURS) || process->actions[number].handler != (uintptr_t)SIG_IGN)
            continue;
        if (passes)
            install_plainly(number, SIG_IGN);
        else
            install(number, &process->actions[number]);
    }
}

void signals_begin_thread(struct thread *thread, void *stack, size_t size)
{
    thread->signals.is_quiet = true;
    stack_t own = {stack, .ss_size = size};
    OWN_CALL(sigaltstack, &own);
}

void signals_block_all(void)
{
    set_mask(UINT64_MAX, NULL);
}

bool signals_begin_quiet(struct thread *thread)
{
    uint64_t old;
    OWN_CALL(rt_sigprocmask, SIG_BLOCK, &(uint64_t){QUIET}, &old, sizeof old);
    thread->signals.is_quiet = true;
    if (!thread->machine.has_signal || old != QUIET)
        thread->signals.mask = old;
    thread->signals.is_quiet = !thread->machine.has_signal;
    /* Only now, or one that the program has blocked would be delivered. */
    if (old & OURS)
        set_mask(QUIET, NULL);
    return thread->signals.is_quiet;
}

void signals_end_quiet(struct thread *thread)
{
    struct thread_signals *signals = &thread->signals;
    if (signals->postponed_count)
        signals_block_all();
    while (signals->postponed_count)
        send_again(&signals->postponed[--signals->postponed_count]);
    uint64_t mask = signals->mask;
    signals->is_quiet = false;
    set_mask(mask, NULL);
}

/* Ends the process, as the signal does by default. */
static void die_of(struct thread *thread, const siginfo_t *info)
{
    connection_rename(thread);
    install_plainly(info->si_signo, SIG_DFL);
    send_again(info);
    OWN_CALL(exit_group, 128 + info->si_signo); /* the first process of a namespace survives */
}

static void die_of_bad_frame(struct thread *thread)
{
    die_of(thread, &(siginfo_t){.si_signo = SIGSEGV, .si_code = SI_KERNEL});
}

static bool is_on_alternate(const struct thread *thread, uint64_t sp)
{
    const stack_t *stack = &thread->signals.alternate;
    return !(stack->ss_flags & STACK_AUTODISARM) &&
           sp - (uintptr_t)stack->ss_sp - 1 < stack->ss_size;
}

static stack_t describe_alternate(const struct thread *thread)
{
    stack_t stack = thread->signals.alternate;
    stack.ss_flags |= !stack.ss_size                                          ? SS_DISABLE
                      : is_on_alternate(thread, machine_sp(&thread->machine)) ? SS_ONSTACK
                                                                              : 0;
    return stack;
}

static void enter_handler(struct thread *thread, const struct signal_action *action)
{
    struct thread_signals *signals = &thread->signals;
    stack_t *alternate = &signals->alternate;
    struct signal_scene scene = {signals->mask, *alternate};
    scene.alternate.ss_flags |= alternate->ss_size ? 0 : SS_DISABLE;
    uint64_t top = machine_sp(&thread->machine) - MACHINE_RED_ZONE;
    bool is_alternate = is_on_alternate(thread, machine_sp(&thread->machine));
    if (action->flags & SA_ONSTACK && alternate->ss_size && !is_on_alternate(thread, top)) {
        top = (uintptr_t)alternate->ss_sp + alternate->ss_size;
        is_alternate = true;
    }
    if (!machine_enter_handler(&thread->machine, action, &signals->pending, &scene, top,
                               is_alternate ? (uintptr_t)alternate->ss_sp : 0))
        die_of_bad_frame(thread);
    if (alternate->ss_flags & STACK_AUTODISARM)
        *alternate = (stack_t){0};
    signals->mask = (signals->has_waiting_mask ? signals->waiting_mask : signals->mask) |
                    action->mask |
                    (action->flags & SA_NODEFER ? 0 : BIT(signals->pending.si_signo));
}

uint64_t signals_deliver(struct thread *thread)
{
    struct thread_signals *signals = &thread->signals;
    siginfo_t *info = &signals->pending;
    struct signal_action *shared = &thread->process->actions[info->si_signo];
    lock_take(&engine_lock);
    struct signal_action action = *shared;
    if (has_handler(&action) && action.flags & SA_RESETHAND) {
        shared->handler = (uintptr_t)SIG_DFL;
        install(info->si_signo, shared);
    }
    lock_release(&engine_lock);
    signals->is_quiet = true;
    thread->machine.has_signal = false;
    if (info->si_signo == SIGSYS && info->si_code > 0)
        info->si_call_addr = (void *)thread->machine.pc;
    bool is_ours = BIT(info->si_signo) & OURS;
    if (has_handler(&action))
        enter_handler(thread, &action);
    else if (is_ours && (action.handler == (uintptr_t)SIG_DFL || info->si_code > 0))
        die_of(thread, info);
    else if (!is_ours) /* another thread has changed the action since */
        send_again(info);
    signals->has_waiting_mask = false;
    signals_end_quiet(thread);
    return has_handler(&action) ? action.restorer : 0;
}

long signals_set_action(struct thread *thread, long call, const uint64_t arguments[6])
{
    (void)call;
    int number = arguments[0];
    struct signal_action action, old;
    if (arguments[3] != sizeof action.mask)
        return -EINVAL;
    if (arguments[1] && !machine_copy(&action, (void *)arguments[1], sizeof action))
        return -EFAULT;
    if (number < 1 || number > SIGNAL_COUNT)
        return -EINVAL;
    lock_take(&engine_lock);
    old = thread->process->actions[number];
    long result = arguments[1] ? install(number, &action) : 0;
    if (arguments[1] && result == 0)
        thread->process->actions[number] =
            (struct signal_action){action.handler, action.flags & KNOWN_FLAGS, action.restorer,
                                   action.mask & ~UNBLOCKABLE};
    lock_release(&engine_lock);
    if (result == 0 && arguments[2] && !machine_copy((void *)arguments[2], &old, sizeof old))
        return -EFAULT;
    return result;
}

static long set_alternate(struct thread *thread, stack_t stack)
{
    int mode = stack.ss_flags & ~STACK_AUTODISARM;
    if (is_on_alternate(thread, machine_sp(&thread->machine)))
        return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode != SS_DISABLE && stack.ss_size < MACHINE_SMALLEST_SIGNAL_STACK)
        return -ENOMEM;
    stack.ss_flags &= STACK_AUTODISARM;
    thread->signals.alternate = mode == SS_DISABLE ? (stack_t){.ss_flags = stack.ss_flags} : stack;
    return 0;
}

long signals_set_stack(struct thread *thread, long call, const uint64_t arguments[6])
{
    (void)call;
    stack_t stack, old = describe_alternate(thread);
    if (arguments[0] && !machine_copy(&stack, (void *)arguments[0], sizeof stack))
        return -EFAULT;
    long result = arguments[0] ? set_alternate(thread, stack) : 0;
    if (result == 0 && arguments[1] && !machine_copy((void *)arguments[1], &old, sizeof old))
        return -EFAULT;
    return result;
}

void signals_return(struct thread *thread)
{
    struct signal_scene scene;
    frames_leave_signal(thread);
    if (!machine_leave_handler(&thread->machine, &scene))
        die_of_bad_frame(thread);
    thread->signals.mask = scene.mask;
    set_alternate(thread, scene.alternate);
}
