#include "agent/sampler/capture.h"

#include <sys/uio.h>

#include "agent/sampler/nesting.h"
#include "agent/sampler/own_stack.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "arch/host.h"
#include "arch/live.h"
#include "lib/own_memory.h"

enum { BELOW_A_SAVED_POINTER = 256 }; /* the pointer may be a frame's, not quite the stack's */

/* Copies as much as is readable, and returns how much that is. */
typedef size_t reader(void *to, uint64_t from, size_t size);

static size_t read_plainly(void *to, uint64_t from, size_t size)
{
    post_copy(to, (const void *)from, size);
    return size;
}

/* Only for memory that no other thread unmaps meanwhile. */
static size_t read_after_probing(void *to, uint64_t from, size_t size)
{
    uint64_t end = from;
    while (end < from + size && own_memory_is_readable(end))
        end = (end | (SMALLEST_PAGE - 1)) + 1;
    return read_plainly(to, from, MIN(size, end - from));
}

static size_t read_through_kernel(void *to, uint64_t from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};
    long got = SYSTEM_CALL(process_vm_readv, (long)this_thread.tid, &local, 1L, &remote, 1L, 0L);
    return got >= 0 ? (size_t)got : errno == EFAULT ? 0 : read_after_probing(to, from, size);
}

static uint64_t lowest_on_own_stack(const uint64_t *words, size_t count, uint64_t lowest)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] < lowest && own_stack_holds(words[i]))
            lowest = words[i];
    return lowest;
}

/* Appends memory from the range's start, as far as it is readable. If `lowest` is not NULL, lowers
 * it to each pointer into the thread's own stack that it meets. */
static bool append(struct draft *draft, struct mail_range *range, uint64_t size, reader *read_from,
                   uint64_t *lowest)
{
    for (size_t room, got; range->size < size; range->size += got) {
        uint8_t *bytes = post_room(draft, &room);
        if (!bytes)
            return false;
        got = read_from(bytes, range->start + range->size, MIN(room, size - range->size));
        if (!got)
            break;
        post_advance(draft, got);
        if (lowest)
            *lowest = lowest_on_own_stack((const uint64_t *)bytes, got / ARCH_WORD_SIZE, *lowest);
    }
    return true;
}

static bool append_own_stack(struct draft *draft, struct mail_range *range, uint64_t from,
                             reader *read_from)
{
    range->start = from & -(uint64_t)ARCH_WORD_SIZE;
    uint64_t size = own_stack.top - range->start;
    range->is_limited = size > MAILBOX_LARGEST_COPY;
    return append(draft, range, MIN(size, MAILBOX_LARGEST_COPY), read_from, NULL);
}

/* Nothing says where the stack of a coroutine ends. If its frames lead on to the thread's own
 * stack, they hold a pointer to the place. Takes two ranges. */
static bool append_other_stack(struct draft *draft, struct mail_range *range, uint64_t sp)
{
    uint64_t limit = process.mailbox->unbounded_copy;
    uint64_t lowest = lowest_on_own_stack(draft->mail->capture.registers.value,
                                          ARCH_WALKED_REGISTERS, UINT64_MAX);
    range->start = sp & -(uint64_t)ARCH_WORD_SIZE;
    if (!append(draft, range, limit, read_through_kernel, &lowest))
        return false;
    range->is_limited = range->size == limit;
    if (lowest == UINT64_MAX)
        return true;
    if (own_memory_is_readable(lowest - BELOW_A_SAVED_POINTER))
        lowest -= BELOW_A_SAVED_POINTER;
    return append_own_stack(draft, range + 1, lowest, read_after_probing);
}

static bool append_stack(struct draft *draft, struct mail_range *range, uint64_t sp)
{
    return own_stack_holds(sp) ? append_own_stack(draft, range, sp, read_after_probing)
                               : append_other_stack(draft, range, sp);
}

static bool append_stacks(struct draft *draft, const ucontext_t *context)
{
    struct mail_capture *capture = &draft->mail->capture;
    struct mail_range *range = capture->ranges;
    uint64_t sp = capture->registers.value[host_arch->sp];
    const ucontext_t *interrupted = nesting_find_entry(context, sp);
    if (!interrupted)
        return own_stack_surely_holds(sp) ? append_own_stack(draft, range, sp, read_plainly)
                                          : append_stack(draft, range, sp);
    /* The message has room for the registers, which this stack may lack. */
    live_registers_from_context(interrupted, &capture->registers);
    uint64_t outer_sp = capture->registers.value[host_arch->sp];
    live_registers_from_context(context, &capture->registers);
    range->start = sp & -(uint64_t)ARCH_WORD_SIZE;
    uint64_t top = (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size;
    return append(draft, range, (top - range->start) & -(uint64_t)ARCH_WORD_SIZE, read_plainly,
                  NULL) &&
           append_stack(draft, range + 1, outer_sp);
}

size_t capture_send(const ucontext_t *context, uint32_t metric, uint64_t weight)
{
    struct draft draft;
    if (!post_begin(&draft, MAIL_CAPTURE))
        return 0;
    struct mail_capture *capture = &draft.mail->capture;
    capture->metric = metric;
    capture->weight = weight;
    context = nesting_skip_unstarted(context, &capture->registers);
    if (!append_stacks(&draft, context)) {
        post_discard(&draft);
        return 0;
    }
    size_t size = sizeof *draft.mail;
    for (size_t i = 0; i < MAILBOX_RANGES; i++)
        size += capture->ranges[i].size;
    post_send(&draft);
    return size;
}
