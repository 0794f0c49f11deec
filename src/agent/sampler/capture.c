#include "agent/sampler/capture.h"

#include "agent/sampler/interpreters.h"
#include "agent/sampler/nesting.h"
#include "agent/sampler/own_stack.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/safe_read.h"
#include "arch/host.h"
#include "arch/live.h"
#include "lib/own_memory.h"

enum { BELOW_A_SAVED_POINTER = 256 }; /* the pointer may be a frame's, not quite the stack's */

enum { COST_OF_A_READ = 4096 }; /* in bytes that take as long to copy */

/* Copies as much as is readable, and returns how much that is. */
typedef size_t reader(void *to, uint64_t from, size_t size);

static size_t read_plainly(void *to, uint64_t from, size_t size)
{
    post_copy(to, (const void *)from, size);
    return size;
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
    if (!append(draft, range, limit, safe_read_through_kernel, &lowest))
        return false;
    range->is_limited = range->size == limit;
    if (lowest == UINT64_MAX)
        return true;
    if (own_memory_is_readable(lowest - BELOW_A_SAVED_POINTER))
        lowest -= BELOW_A_SAVED_POINTER;
    return append_own_stack(draft, range + 1, lowest, safe_read_after_probing);
}

static bool append_stack(struct draft *draft, struct mail_range *range, uint64_t sp)
{
    return own_stack_holds(sp) ? append_own_stack(draft, range, sp, safe_read_after_probing)
                               : append_other_stack(draft, range, sp);
}

static const struct mail_go_thread *find_go_thread(pid_t tid)
{
    const struct mail_go_thread *slot = &process.mailbox->go_threads[tid % MAILBOX_GO_THREADS];
    return tid && slot->tid == tid ? slot : NULL;
}

static size_t read_for_go(void *unused, uint64_t address, void *out, size_t size)
{
    (void)unused;
    return safe_read_through_kernel(out, address, size);
}

/* For a thread of which the recorder has no clue yet. Go's call of C leaves a `g` on the stack, a
 * little above the address to which C returns. */
static bool find_go_spans_by_stack(struct go_search *search, struct memory_span spans[GO_SPANS],
                                   size_t *count)
{
    enum { NEARBY_WORDS = 32, MOST_TRIES = 512 };
    uint64_t sp = search->registers->value[host_arch->sp] & -(uint64_t)ARCH_WORD_SIZE;
    if (!own_stack_holds(sp))
        return false;
    unsigned nearby = 0, tries = 0;
    for (const uint64_t *word = (const uint64_t *)sp;
         (uintptr_t)(word + 1) <= own_stack.top && tries < MOST_TRIES; word++) {
        if (range_holds(search->process->text, *word)) {
            nearby = NEARBY_WORDS;
        } else if (nearby) {
            nearby--, tries++;
            search->clue = *word;
            if (go_spans_find(search, spans, count))
                return true;
        }
    }
    return false;
}

/* Returns whether the thread is one of Go's. Its ranges then have their starts, and `ends` theirs.
 */
static __attribute__((noinline)) bool find_go_stacks(struct mail_capture *capture,
                                                     uint64_t ends[GO_SPANS])
{
    const struct mail_go_thread *own = find_go_thread(this_thread.tid);
    const struct mail_go_thread *told = own ?: find_go_thread(process.pid);
    if (!told)
        return false;
    struct go_search search = {&told->process,
                               host_arch,
                               &capture->registers,
                               {read_for_go},
                               own ? own->clue : 0,
                               &this_thread.go_g0,
                               0,
                               process.mailbox->unbounded_copy};
    struct memory_span spans[GO_SPANS];
    size_t count;
    if (!go_spans_find(&search, spans, &count) &&
        !(capture->metric == MAIL_METRIC_ENTRY && find_go_spans_by_stack(&search, spans, &count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        capture->ranges[i].start = spans[i].start & -(uint64_t)ARCH_WORD_SIZE;
        /* Go only guesses where the stack of a thread of the C library ends. */
        ends[i] = i == 0 && own_stack_holds(spans[i].start) ? own_stack.top : spans[i].end;
    }
    return true;
}

static bool append_go_stacks(struct draft *draft, const uint64_t ends[GO_SPANS])
{
    struct mail_range *range = draft->mail->capture.ranges;
    for (size_t i = 0; i < GO_SPANS && ends[i]; i++, range++)
        if (!append(draft, range,
                    MIN(ends[i] - range->start, MAILBOX_LARGEST_COPY) & -(uint64_t)ARCH_WORD_SIZE,
                    safe_read_through_kernel, NULL))
            return false;
    return true;
}

static bool append_stacks(struct draft *draft, const ucontext_t *context)
{
    struct mail_capture *capture = &draft->mail->capture;
    struct mail_range *range = capture->ranges;
    uint64_t sp = capture->registers.value[host_arch->sp];
    uint64_t go_ends[GO_SPANS] = {0};
    if (find_go_stacks(capture, go_ends))
        return append_go_stacks(draft, go_ends);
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

/* An entry's capture is sent from a stack that has room, and with signals unblocked. */
static bool append_glimpse(struct draft *draft, size_t *cost)
{
    struct mail_capture *capture = &draft->mail->capture;
    AUTO(interpreters_release)
    struct own_glimpse glimpse =
        interpreters_glimpse(&capture->registers, capture->metric == MAIL_METRIC_ENTRY);
    capture->glimpse_size = glimpse.bytes.size;
    *cost += glimpse.bytes.size + glimpse.read_count * COST_OF_A_READ;
    return post_append(draft, glimpse.bytes.bytes, glimpse.bytes.size);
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
    size_t size = sizeof *draft.mail;
    if (!append_stacks(&draft, context) || !append_glimpse(&draft, &size)) {
        post_discard(&draft);
        return 0;
    }
    for (size_t i = 0; i < MAILBOX_RANGES; i++)
        size += capture->ranges[i].size;
    post_send(&draft);
    return size;
}
