#include "agent/sampler/threads.h"

#include <limits.h>
#include <string.h>

#include "agent/sampler/code.h"
#include "agent/sampler/own_stack.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/side_stack.h"
#include "agent/sampler/timer.h"

static pthread_key_t exit_key;
static bool has_exit_key;

/* It asks to be called again, so as to come after the destructors of the program's own keys. */
static void leave(void *round)
{
    KEEP_ERRNO;
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(exit_key, (char *)round + 1);
        return;
    }
    GATE_PASS(is_open);
    if (!is_open)
        return;
    if (extension_end_thread)
        extension_end_thread();
    timer_stop();
    side_stack_leave();
    /* The first thread stands for its process, whose other threads may not have reported yet. */
    if (process_is_recorded() && this_thread.tid && this_thread.tid != process.pid)
        post_notice(&(struct mail){MAIL_EXIT}, NULL);
    this_thread.tid = 0;
}

bool threads_can_follow(void)
{
    return has_exit_key;
}

void threads_prepare(void)
{
    own_stack_bound_first();
    has_exit_key = pthread_key_create(&exit_key, leave) == 0;
}

void threads_tell_name(void)
{
    KEEP_ERRNO;
    struct mail notice = {MAIL_RENAME};
    GATE_PASS(is_open);
    if (is_open && process_is_recorded() && this_thread.tid == gettid() &&
        SYSTEM_CALL(prctl, (long)PR_GET_NAME, notice.name) == 0)
        post_notice(&notice, NULL);
}

void threads_enter(enum mail_kind kind, pid_t parent_tid)
{
    struct mail notice = {kind, .parent_tid = parent_tid};
    this_thread.tid = gettid();
    SYSTEM_CALL(prctl, (long)PR_GET_NAME, notice.name);
    post_notice(&notice, NULL);
    if (kind != MAIL_EXEC) /* the name may not be what the recorder has for the parent */
        threads_tell_name();
    if (kind == MAIL_EXEC)
        code_start();
    if (has_exit_key)
        pthread_setspecific(exit_key, (void *)1);
    if (!this_thread.side_stack && process.mailbox->period_ns)
        side_stack_enter(side_stack_create());
    if (this_thread.side_stack)
        timer_start();
}

/* The number of a thread's clock holds its ID. */
EXPORTED int pthread_setname_np(pthread_t thread, const char *name)
{
    enum { CLOCK_KIND_BITS = 3 };
    int result = REAL(pthread_setname_np)(thread, name);
    clockid_t clock;
    if (result != 0 || !process_is_recorded() || pthread_getcpuclockid(thread, &clock) != 0)
        return result;
    struct mail notice = {MAIL_RENAME, process.pid, ~(clock >> CLOCK_KIND_BITS)};
    post_copy(notice.name, name, strnlen(name, sizeof notice.name - 1));
    post_notice(&notice, NULL);
    return result;
}
