#include "agent/sampler/timer.h"

#include <sys/resource.h>

#include "agent/sampler/capture.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/side_stack.h"

enum {
    RUN_PER_COPY = 30, /* a thread runs this many times as long as its captures take */
    BYTES_PER_NS = 4,  /* at which it is taken to copy them */
    MOST_TICKS_LATE = 2,
    HANDLER_FRAMES_SIZE = 1 << 10,
    LEAST_SIGNAL_LIMIT = 1024,
    LIMIT_PER_TIMER = 8,
};

static struct kernel_action our_action;
static void (*_Atomic other_handler)(int, siginfo_t *, void *);
static _Atomic size_t timer_count;
static uint64_t tick_ns;
static volatile size_t frame_size;

/* One large capture says little of the next, so the thread gets credit for
 * it. It rests only while it is in debt for earlier ones, and never longer than for this one. Nor
 * for longer than it has run so far, since a rest that the thread's end cuts short is in no sample.
 */
static void plan_rest(struct thread *thread, uint64_t start_ns, uint64_t cost_ns)
{
    uint64_t price_ns = cost_ns * RUN_PER_COPY;
    thread->rest_until_ns = MIN(start_ns + MIN(price_ns, start_ns), thread->paid_at_ns);
    thread->paid_at_ns = MAX(thread->paid_at_ns, start_ns) + price_ns;
}

static void sample(struct thread *thread, const ucontext_t *context, uint64_t periods)
{
    struct mailbox *mailbox = process.mailbox;
    uint64_t period_ns = mailbox->period_ns, passed_ns = periods * period_ns;
    thread->run_ns += passed_ns;
    /* A signal that was blocked comes far from where the time went, which then stays unseen. */
    if (passed_ns > period_ns + MOST_TICKS_LATE * tick_ns)
        return;
    thread->owed_periods += periods;
    if (thread->run_ns < thread->rest_until_ns)
        return;
    size_t size = capture_send(context, MAIL_METRIC_SAMPLES, thread->owed_periods);
    if (!size && !gate_is_closed)
        mailbox->lost_periods += thread->owed_periods;
    thread->owed_periods = 0;
    plan_rest(thread, thread->run_ns, size / BYTES_PER_NS);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    void (*other)(int, siginfo_t *, void *) = other_handler;
    if (info->si_code != SI_TIMER) {
        if (other)
            other(number, info, context);
        return;
    }
    /* A runtime that does without the C library may have moved the thread's variables. */
    if (info->si_value.sival_ptr != &this_thread || !this_thread.tid)
        return;
    KEEP_ERRNO;
    if (process_is_recorded())
        sample(&this_thread, context, 1 + (uint64_t)MAX(info->si_overrun, 0));
    /* The kernel ignores this. It keeps nesting.c from taking the remains for a live context. */
    ((ucontext_t *)context)->uc_link = context;
}

static void set_action(int number, const struct kernel_action *action, struct kernel_action *old)
{
    SYSTEM_CALL(rt_sigaction, (long)number, action, old, sizeof action->mask);
}

void timer_share_signal(const struct kernel_action *action)
{
    if (action->handler != our_action.handler)
        other_handler =
            action->handler == SIG_DFL || action->handler == SIG_IGN ? NULL : action->handler;
}

void timer_claim_signal(void)
{
    KEEP_ERRNO;
    GATE_PASS(is_open);
    struct kernel_action found = {0};
    if (!is_open || !our_action.handler)
        return;
    set_action(TIMER_SIGNAL, NULL, &found);
    timer_share_signal(&found);
    if (found.handler != our_action.handler)
        set_action(TIMER_SIGNAL, &our_action, NULL);
}

/* Only the C library knows how a handler returns, so it is shown one for another signal. */
static void make_action(void)
{
    struct sigaction wanted = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    struct kernel_action kept;
    set_action(SIGURG, NULL, &kept);
    REAL(sigaction)(SIGURG, &wanted, NULL);
    set_action(SIGURG, &kept, &our_action);
    our_action.handler = on_signal;
    our_action.mask = UINT64_MAX;
}

void timer_unblock(void)
{
    uint64_t ours = TIMER_SIGNAL_BIT;
    SYSTEM_CALL(rt_sigprocmask, (long)SIG_UNBLOCK, &ours, NULL, sizeof ours);
}

static void measure_frame(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    frame_size -= (uintptr_t)__builtin_frame_address(0);
    process.return_stub = __builtin_return_address(0);
}

/* AT_MINSIGSTKSZ counts registers that few programs may use, and can be three times as much. */
void timer_prepare(void)
{
    struct timespec tick = {0};
    SYSTEM_CALL(clock_getres, (long)MAILBOX_TIMER_CLOCK, &tick);
    tick_ns = tick.tv_nsec;
    make_action();
    struct kernel_action measuring = our_action, kept;
    measuring.handler = measure_frame;
    measuring.flags &= ~SA_ONSTACK;
    set_action(TIMER_SIGNAL, &measuring, &kept);
    timer_unblock();
    frame_size = (uintptr_t)__builtin_frame_address(0);
    SYSTEM_CALL(tgkill, (long)getpid(), (long)gettid(), (long)TIMER_SIGNAL);
    process.signal_stack_size = frame_size + HANDLER_FRAMES_SIZE;
    set_action(TIMER_SIGNAL, &kept, NULL);
    timer_claim_signal();
}

bool timer_fits_limit(size_t more)
{
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_SIGPENDING, &limit);
    size_t count = timer_count + more;
    return !count || limit.rlim_cur >= MAX(LEAST_SIGNAL_LIMIT, count * LIMIT_PER_TIMER);
}

void timer_start(void)
{
    struct thread *thread = &this_thread;
    struct timespec period = clock_timespec(process.mailbox->period_ns);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TIMER_SIGNAL,
                             .sigev_value.sival_ptr = thread,
                             ._sigev_un._tid = thread->tid};
    if (thread->side_stack->timed_tid)
        return;
    int *timer = &thread->side_stack->timer;
    if (!timer_fits_limit(1) ||
        SYSTEM_CALL(timer_create, (long)MAILBOX_TIMER_CLOCK, &event, timer) != 0) {
        post_note("some threads were not sampled, for want of timers; raise 'ulimit -i'");
        return;
    }
    timer_count++;
    thread->run_ns = thread->rest_until_ns = thread->paid_at_ns = thread->owed_periods = 0;
    thread->side_stack->timed_tid = thread->tid;
    timer_unblock();
    SYSTEM_CALL(timer_settime, (long)*timer, 0L, &(struct itimerspec){period, period}, NULL);
}

static void delete_timer(struct side_stack *stack)
{
    SYSTEM_CALL(timer_delete, (long)stack->timer);
    timer_count--;
}

void timer_stop(void)
{
    struct thread *thread = &this_thread;
    if (!thread->side_stack || !thread->side_stack->timed_tid || process.pid != getpid())
        return;
    thread->side_stack->timed_tid = 0;
    delete_timer(thread->side_stack);
}

void timer_stop_all(void)
{
    timer_stop();
    for (struct side_stack *stack = side_stack_first(); stack; stack = stack->next)
        if (stack->timed_tid)
            delete_timer(stack);
}

void timer_forget_all(void)
{
    timer_count = 0;
    for (struct side_stack *stack = side_stack_first(); stack; stack = stack->next)
        if (stack->timed_tid)
            stack->timed_tid = 0;
}
