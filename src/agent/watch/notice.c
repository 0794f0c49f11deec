#include "agent/watch/notice.h"

#include <string.h>

#include "agent/common/connection.h"
#include "agent/sampler/capture.h"
#include "agent/sampler/post.h"
#include "agent/watch/files.h"

enum { MOST_SLACK_ROUNDS = 200 }; /* two seconds or more */

static const uint64_t nap_ns = MILLISECOND;
static const uint64_t trust_ns = SECOND; /* after a chroot, a living recorder cannot be seen */
static const uint64_t patience_ns = 120 * SECOND;

bool notice_wait(uint64_t *since_ns)
{
    KEEP_ERRNO;
    struct mailbox *mailbox = process.mailbox;
    if (!process_is_recorded())
        return false;
    uint64_t now_ns = process_read_clock(CLOCK_MONOTONIC);
    *since_ns = *since_ns ?: now_ns;
    if (now_ns > *since_ns + patience_ns ||
        (now_ns > mailbox->emptied_ns + trust_ns && !connection_is_alive()))
        mailbox->is_closed = true;
    struct timespec nap = clock_timespec(nap_ns);
    SYSTEM_CALL(clock_nanosleep, (long)CLOCK_MONOTONIC, 0L, &nap, NULL);
    return process_is_recorded();
}

/* For a mailbox that has no room. If it stays so although the recorder keeps finding little in it,
 * its blocks are marked as taken by nobody. */
static bool await_blocks(uint64_t *since_ns, uint32_t first_round)
{
    struct mailbox *mailbox = process.mailbox;
    if (process_is_recorded() && mailbox->slack_rounds - first_round > MOST_SLACK_ROUNDS)
        mailbox->is_damaged = mailbox->is_closed = true;
    return notice_wait(since_ns);
}

static bool post_entry(const struct ledger_notice *notice, const struct walked_stack *stack)
{
    struct draft draft;
    if (!post_begin(&draft, MAIL_ENTRY))
        return false;
    if (!post_append(&draft, notice, sizeof *notice) ||
        (stack && (!post_append(&draft, stack->addresses, notice->depth * sizeof(void *)) ||
                   !post_append(&draft, stack->file, notice->file_size)))) {
        post_discard(&draft);
        return false;
    }
    post_send(&draft);
    return true;
}

/* Go gives each thread on which it runs a stack for signals. */
static bool may_run_go(void)
{
    stack_t signal_stack = {0};
    SYSTEM_CALL(sigaltstack, NULL, &signal_stack);
    return !(signal_stack.ss_flags & SS_DISABLE);
}

/* The stack may go on in a goroutine, and only the recorder can tell how to find that. */
static void await_first_answer(uint32_t entry)
{
    static _Atomic bool has_waited;
    if (has_waited || !may_run_go())
        return;
    uint64_t since_ns = 0;
    while (!has_waited && !watch.ledger->entries[entry].is_answered && notice_wait(&since_ns) &&
           process_read_clock(CLOCK_MONOTONIC) < since_ns + trust_ns)
        continue;
    has_waited = true;
}

static __attribute__((noinline)) bool post_capture(uint32_t entry, struct aside *aside)
{
    ucontext_t *context = &aside->origin;
    if (!aside->is_in_use)
        getcontext(context);
    SYSTEM_CALL(sigaltstack, NULL, &context->uc_stack);
    bool is_sent = capture_send(context, MAIL_METRIC_ENTRY, entry) != 0;
    __asm__ volatile("" ::: "memory"); /* no jump may end this frame before it is copied */
    return is_sent;
}

bool notice_send(uint32_t entry, uint32_t peak_entry, const struct watched_call *call,
                 struct walked_stack *stack)
{
    struct ledger_notice notice = {entry,
                                   peak_entry,
                                   call->kind,
                                   .is_overflow = !stack,
                                   .caller = (uintptr_t)call->caller,
                                   .taker = (uintptr_t)call->taker,
                                   .lock = call->lock};
    if (call->name)
        post_copy(notice.call, call->name, strnlen(call->name, sizeof notice.call - 1));
    if (stack) {
        notice.depth = stack->depth;
        notice.file_size = call->has_file ? files_name(call->fd, stack->file) : 0;
    }
    uint64_t since_ns = 0;
    uint32_t first_round = process.mailbox->slack_rounds;
    while (!post_entry(&notice, stack))
        if (!await_blocks(&since_ns, first_round))
            return false;
    if (stack && stack->is_broken)
        await_first_answer(entry);
    while (stack && !stack->depth && !post_capture(entry, &stack->aside))
        if (!await_blocks(&since_ns, first_round))
            return false;
    return true;
}
