#include "agent/sampler/timer.h"

#include "agent/sampler/capture.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"

/* The kernel's numbers for the calling thread's clocks. */
enum { CLOCK_EXACT = -2, CLOCK_USER_TICKS = MAILBOX_TIMER_CLOCK, CLOCK_TICKS = -4 };

enum {
    RUN_PER_COPY = 30, /* a thread runs this many times as long as its captures take */
    MOST_TICKS_LATE = 2,
};

static struct kernel_action our_action;
static void (*_Atomic other_handler)(int, siginfo_t *, void *);
static uint64_t tick_ns;
static volatile size_t frame_size;
static const uint8_t *volatile return_stub;

static struct thread_times read_times(void)
{
    return (struct thread_times){process_read_clock(CLOCK_EXACT), process_read_clock(CLOCK_TICKS),
                                 process_read_clock(CLOCK_USER_TICKS)};
}

/* Returns the thread's time in user mode since this was last called. Only the sum with its time in
 * the kernel is known exactly, so that is split as the ticks fell. */
static uint64_t account(struct thread *thread, const struct thread_times *now)
{
    uint64_t exact_ns = now->exact_ns - thread->accounted.exact_ns;
    uint64_t ticked_ns = now->ticked_ns - thread->accounted.ticked_ns;
    uint64_t user_ns = now->user_ticked_ns - thread->accounted.user_ticked_ns;
    thread->accounted = *now;
    process.mailbox->cpu_ns += exact_ns;
    return user_ns >= ticked_ns ? exact_ns : (unsigned __int128)exact_ns * user_ns / ticked_ns;
}

/* One slow capture, as after a page fault, says little of the next, so the thread gets credit for
 * it. It rests only while it is in debt for earlier ones, and never longer than for this one. Nor
 * for longer than it has run so far, since a rest that the thread's end cuts short is in no sample.
 */
static void plan_rest(struct thread *thread, uint64_t start_ns, uint64_t cost_ns)
{
    uint64_t price_ns = cost_ns * RUN_PER_COPY;
    thread->rest_until_ns = MIN(start_ns + MIN(price_ns, start_ns), thread->paid_at_ns);
    thread->paid_at_ns = MAX(thread->paid_at_ns, start_ns) + price_ns;
}

static void sample(struct thread *thread, const ucontext_t *context)
{
    struct mailbox *mailbox = process.mailbox;
    int64_t period_ns = MAX(mailbox->period_ns, 1);
    struct thread_times now = read_times();
    /* A signal that was blocked comes far from where the time went, which then stays unseen. */
    bool is_late =
        now.user_ticked_ns - thread->signalled_ns > period_ns + MOST_TICKS_LATE * tick_ns;
    uint64_t rested_ns = thread->signalled_ns - thread->accounted.user_ticked_ns;
    thread->signalled_ns = now.user_ticked_ns;
    if (now.exact_ns < thread->rest_until_ns && !is_late)
        return;
    uint64_t user_ns = account(thread, &now);
    thread->owed_ns += (int64_t)(is_late ? MIN(rested_ns, user_ns) : user_ns);
    int64_t weight = (thread->owed_ns + period_ns / 2) / period_ns;
    if (is_late || weight <= 0)
        return;
    thread->owed_ns -= weight * period_ns;
    if (!capture_send(context, MAIL_METRIC_SAMPLES, weight))
        mailbox->lost_periods += weight;

    uint64_t cost_ns = process_read_clock(CLOCK_EXACT) - now.exact_ns;
    thread->accounted.exact_ns += cost_ns;
    mailbox->cpu_ns += cost_ns;
    plan_rest(thread, now.exact_ns, cost_ns);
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
    if (info->si_value.sival_ptr != &this_thread || !this_thread.has_timer)
        return;
    KEEP_ERRNO;
    if (process_is_recorded())
        sample(&this_thread, context);
    else if (!process.is_confined)
        timer_stop();
    /* The kernel ignores this. It keeps nesting.c from taking the remains for a live context. */
    ((ucontext_t *)context)->uc_link = context;
}

static void set_action(int number, const struct kernel_action *action, struct kernel_action *old)
{
    SYSTEM_CALL(rt_sigaction, (long)number, action, old, sizeof action->mask);
}

void timer_claim_signal(void)
{
    KEEP_ERRNO;
    struct kernel_action found = {0};
    if (!our_action.handler || process.is_confined)
        return;
    set_action(TIMER_SIGNAL, NULL, &found);
    if (found.handler == our_action.handler)
        return;
    other_handler = found.handler == SIG_DFL || found.handler == SIG_IGN ? NULL : found.handler;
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

static void unblock(void)
{
    uint64_t ours = TIMER_SIGNAL_BIT;
    SYSTEM_CALL(rt_sigprocmask, (long)SIG_UNBLOCK, &ours, NULL, sizeof ours);
}

static void measure_frame(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    frame_size -= (uintptr_t)__builtin_frame_address(0);
    return_stub = __builtin_return_address(0);
}

/* AT_MINSIGSTKSZ counts registers that few programs may use, and can be three times as much. */
void timer_prepare(void)
{
    struct timespec tick = {0};
    SYSTEM_CALL(clock_getres, (long)CLOCK_USER_TICKS, &tick);
    tick_ns = tick.tv_nsec;
    make_action();
    struct kernel_action measuring = our_action, kept;
    measuring.handler = measure_frame;
    measuring.flags &= ~SA_ONSTACK;
    set_action(TIMER_SIGNAL, &measuring, &kept);
    unblock();
    frame_size = (uintptr_t)__builtin_frame_address(0);
    SYSTEM_CALL(tgkill, (long)getpid(), (long)gettid(), (long)TIMER_SIGNAL);
    set_action(TIMER_SIGNAL, &kept, NULL);
    timer_claim_signal();
}

size_t timer_signal_frame_size(void)
{
    return frame_size;
}

const uint8_t *timer_return_stub(void)
{
    return return_stub;
}

void timer_start(void)
{
    struct thread *thread = &this_thread;
    struct timespec period = clock_timespec(process.mailbox->period_ns);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TIMER_SIGNAL,
                             .sigev_value.sival_ptr = thread,
                             ._sigev_un._tid = gettid()};
    if (thread->has_timer || !thread->tid || !process.mailbox->period_ns)
        return;
    if (SYSTEM_CALL(timer_create, (long)CLOCK_USER_TICKS, &event, &thread->timer) != 0) {
        post_notice(&(struct mail){MAIL_NOTE},
                    "some threads were not sampled, for want of timers; raise 'ulimit -i'");
        return;
    }
    thread->accounted = read_times();
    thread->signalled_ns = thread->accounted.user_ticked_ns;
    thread->rest_until_ns = thread->paid_at_ns = thread->owed_ns = 0;
    thread->has_timer = true;
    unblock();
    SYSTEM_CALL(timer_settime, (long)thread->timer, 0L, &(struct itimerspec){period, period}, NULL);
}

void timer_stop(void)
{
    struct thread *thread = &this_thread;
    if (!thread->has_timer || process.pid != getpid())
        return;
    thread->has_timer = false;
    SYSTEM_CALL(timer_delete, (long)thread->timer);
    struct thread_times now = read_times();
    account(thread, &now);
}
