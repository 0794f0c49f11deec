#include "agent/sampler/post.h"

#include "agent/sampler/process.h"

static const uint64_t patience_ns = 5 * SECOND;

void post_copy(void *to, const void *from, size_t size)
{
    typedef uint64_t piece __attribute__((vector_size(16), aligned(1), may_alias));
    size_t at = 0;
    for (; at + sizeof(piece) <= size; at += sizeof(piece))
        *(piece *)((char *)to + at) = *(const piece *)((const char *)from + at);
    for (; at < size; at++)
        ((char *)to)[at] = ((const char *)from)[at];
}

/* Returns 0 if all are taken from `from` up to `limit`. */
static uint32_t claim_block(uint32_t from, uint32_t limit)
{
    struct mailbox *mailbox = process.mailbox;
    uint32_t block = mailbox_claim_bit(mailbox->taken, from, limit);
    if (block)
        mailbox->blocks[block].next = mailbox->blocks[block].size = 0;
    return block;
}

/* Captures leave room for notices, without which later captures would be of no use. And little
 * memory is spent on a recorder that seems to be gone. */
static uint32_t block_limit(enum mail_kind kind, uint64_t now_ns)
{
    uint32_t count = process.block_count;
    bool is_unattended = now_ns > process.mailbox->emptied_ns + patience_ns;
    if (kind != MAIL_CAPTURE && kind != MAIL_ENTRY)
        return count;
    return MIN(count / 8 * 7, is_unattended ? MAILBOX_BLOCKS / 8 : count);
}

/* The exact clock reads the processor's, which seccomp's strict mode forbids. The coarse one goes
 * by ticks, as samples do; but a sample must not seem to come before the notices that explain it.
 * A runtime dates its generated code by the exact clock, so there samples need that too. */
static uint64_t read_time(enum mail_kind kind)
{
    if (kind != MAIL_CAPTURE) {
        uint64_t now_ns = process_read_clock(CLOCK_MONOTONIC);
        process.posted_ns = now_ns;
        return now_ns;
    }
    if (process.has_own_code)
        return process_read_clock(CLOCK_MONOTONIC);
    uint64_t coarse_ns = process_read_clock(CLOCK_MONOTONIC_COARSE), posted_ns = process.posted_ns;
    return MAX(coarse_ns, posted_ns);
}

bool post_begin(struct draft *draft, enum mail_kind kind)
{
    static const struct mail blank;
    if (!gate_enter())
        return false;
    uint64_t now_ns = read_time(kind);
    draft->block_limit = block_limit(kind, now_ns);
    draft->first = draft->last = claim_block(0, draft->block_limit);
    if (!draft->first) {
        gate_leave();
        return false;
    }
    struct mail *mail = draft->mail = (struct mail *)process.mailbox->blocks[draft->first].bytes;
    post_copy(mail, &blank, sizeof blank);
    post_advance(draft, sizeof *mail);
    mail->kind = kind;
    mail->time_ns = now_ns;
    mail->pid = process.pid;
    mail->tid = this_thread.tid ?: process.pid;
    return true;
}

uint8_t *post_room(struct draft *draft, size_t *size)
{
    struct mailbox_block *block = &process.mailbox->blocks[draft->last];
    if (block->size >= sizeof block->bytes) {
        uint32_t next = block->next = claim_block(draft->last, draft->block_limit);
        if (!next)
            return NULL;
        block = &process.mailbox->blocks[draft->last = next];
    }
    *size = sizeof block->bytes - block->size;
    return block->bytes + block->size;
}

void post_advance(struct draft *draft, size_t size)
{
    process.mailbox->blocks[draft->last].size += size;
}

bool post_append(struct draft *draft, const void *bytes, size_t size)
{
    for (size_t at = 0, room; at < size; at += room) {
        uint8_t *to = post_room(draft, &room);
        if (!to)
            return false;
        room = MIN(room, size - at);
        post_copy(to, (const char *)bytes + at, room);
        post_advance(draft, room);
    }
    return true;
}

void post_send(struct draft *draft)
{
    struct mailbox *mailbox = process.mailbox;
    uint32_t latest = mailbox->latest;
    do
        mailbox->blocks[draft->first].before = latest;
    while (!atomic_compare_exchange_weak(&mailbox->latest, &latest, draft->first));
    gate_leave();
}

void post_discard(struct draft *draft)
{
    for (uint32_t block = draft->first, next; block; block = next) {
        next = process.mailbox->blocks[block].next;
        mailbox_free(process.mailbox, block);
    }
    gate_leave();
}

void post_notice(const struct mail *notice, const char *text)
{
    struct draft draft;
    if (!post_begin(&draft, notice->kind)) {
        process.mailbox->lost_notices += !gate_is_closed;
        return;
    }
    struct mail *mail = draft.mail;
    if (notice->pid) {
        mail->pid = notice->pid;
        mail->tid = notice->tid;
    }
    post_copy(mail->name, notice->name, sizeof mail->name);
    mail->mapping = notice->mapping; /* or whatever shares its place */
    size_t room = 0, size = 0;
    uint8_t *bytes = post_room(&draft, &room);
    for (; text && text[size] && size < room; size++)
        bytes[size] = text[size];
    post_advance(&draft, size);
    post_send(&draft);
}
