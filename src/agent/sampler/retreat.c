#include "agent/sampler/retreat.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "agent/common/connection.h"
#include "agent/common/footprint.h"
#include "agent/sampler/interpreters.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/side_stack.h"
#include "agent/sampler/threads.h"
#include "agent/sampler/timer.h"

static const uint64_t longest_return_ns = 100 * MICROSECOND, patience_ns = 2 * SECOND;

/* An agent that does more than sample may lose no message, and so keeps all. */
void retreat_fit_mailbox(uint64_t limit)
{
    enum { LIMIT_PER_BYTE = 256 };
    uint64_t count = limit / LIMIT_PER_BYTE / MAILBOX_BLOCK_SIZE, before = process.block_count;
    if (extension_start || count >= before)
        return;
    process.block_count = count;
    if (gate_await())
        footprint_trim(process.mailbox->blocks + count, process.mailbox->blocks + before);
}

void retreat_from_process(const char *note)
{
    struct mailbox *mailbox = process.mailbox;
    if (process_is_recorded())
        post_note(note);
    bool is_empty = gate_close();
    if (!mailbox)
        return;
    timer_stop_all();
    if (!is_empty)
        return;
    side_stack_give_back();
    interpreters_stop();
    footprint_trim(mailbox->blocks, mailbox->blocks + process.block_count);
    if (extension_stop)
        extension_stop();
}

bool retreat_is_possible(void)
{
    return !process.mailbox || process.pid == getpid();
}

static bool is_runnable(pid_t tid)
{
    char path[sizeof "/proc/self/task/2147483647/stat"], text[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    long fd = SYSTEM_CALL(openat, (long)AT_FDCWD, path, (long)(O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return false;
    SYSTEM_CALL(read, fd, text, sizeof text - 1);
    SYSTEM_CALL(close, fd);
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") R", strlen(") R")) == 0;
}

/* A thread that has taken its last signal still needs rt_sigreturn. It is past that once it sleeps,
 * or has run a little. */
static void await_return(pid_t tid, uint64_t deadline_ns)
{
    enum { CLOCK_KIND_BITS = 3, EXACT_CLOCK_OF_THREAD = 6 };
    clockid_t clock = ~(unsigned)tid << CLOCK_KIND_BITS | EXACT_CLOCK_OF_THREAD;
    struct timespec nap = clock_timespec(longest_return_ns);
    uint64_t start_ns = process_read_clock(clock);
    while (is_runnable(tid) && process_read_clock(clock) - start_ns < longest_return_ns &&
           process_read_clock(CLOCK_MONOTONIC) < deadline_ns)
        SYSTEM_CALL(nanosleep, &nap, NULL);
}

static void await_returns(void)
{
    uint64_t deadline_ns = process_read_clock(CLOCK_MONOTONIC) + patience_ns;
    for (struct side_stack *stack = side_stack_first(); stack; stack = stack->next)
        if (stack->timed_tid)
            await_return(stack->timed_tid, deadline_ns);
}

void retreat_before_confinement(enum retreat_cause cause)
{
    KEEP_ERRNO;
    if (gate_is_closed)
        return;
    retreat_from_process(
        cause == RETREAT_NO_NEW_PRIVILEGES
            ? "a process gave up new privileges, the step before a seccomp filter, so the agent "
              "left it; the rest of that program is not seen, nor what it started under a filter"
            : "a process confined itself with seccomp, so the agent left it; from then on, "
              "neither it nor what it started was sampled");
    await_returns();
}

void retreat_review_limits(uint64_t coming_space)
{
    KEEP_ERRNO;
    if (!process.mailbox || gate_is_closed || !retreat_is_possible())
        return;
    uint64_t space = connection_space_limit();
    space = MIN(space, coming_space);
    if (space < process.mailbox->least_space)
        retreat_from_process(
            "a process lowered its 'ulimit -v' or 'ulimit -d', so the agent left it; what it did "
            "and freed from then on is not seen");
    else if (!timer_fits_limit(0))
        retreat_from_process(
            "a process lowered its 'ulimit -i', so the agent left it; what it did and freed from "
            "then on is not seen");
    else
        retreat_fit_mailbox(space);
}

/* The program's handler is called by the agent's, which a timer may need at any moment. */
static long share_signal(const long *words)
{
    long result = SYSTEM_CALL(rt_sigaction, words[0], NULL, words[2], words[3]);
    if (result == 0)
        timer_share_signal((const struct kernel_action *)words[1]);
    return result;
}

/* If the signal were blocked, it would stay pending, and a wait for all signals would get it. */
long retreat_pass_call(long number, const long *words)
{
    GATE_PASS(is_open);
    if (!is_open || !process.mailbox)
        return real_syscall(number, words);
    if (number == SYS_rt_sigaction && (int)words[0] == TIMER_SIGNAL && words[1] &&
        retreat_is_possible())
        return share_signal(words);
    long result = real_syscall(number, words);
    if (result == 0 && number == SYS_rt_sigprocmask && process.mailbox->period_ns)
        timer_unblock();
    if (result == 0 && number == SYS_prctl && (int)words[0] == PR_SET_NAME)
        threads_tell_name();
    return result;
}
