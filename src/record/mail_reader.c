#include "record/mail_reader.h"

#include "base/clock.h"

/* Whether the number is of a block that this collection has not met before. */
static bool visit(struct mail_reader *reader, uint32_t number)
{
    if (!number || number >= MAILBOX_BLOCKS || reader->is_seen[number])
        return false;
    return reader->is_seen[number] = true;
}

void mail_reader_collect(struct mail_reader *reader)
{
    struct mailbox *mailbox = reader->mailbox;
    mailbox->emptied_ns = clock_now_ns();
    memset(reader->is_seen, 0, sizeof reader->is_seen);
    for (uint32_t first = atomic_exchange(&mailbox->latest, 0); visit(reader, first);
         first = mailbox->blocks[first].before)
        vector_push(&reader->waiting, first);
}

static void take_chain(struct mail_reader *reader, uint32_t number)
{
    reader->copy.size = 0;
    do {
        const volatile struct mailbox_block *block = &reader->mailbox->blocks[number];
        size_t size = block->size;
        buffer_bytes(&reader->copy, (const void *)block->bytes, MIN(size, sizeof block->bytes));
        uint32_t next = block->next;
        mailbox_free(reader->mailbox, number);
        number = next;
    } while (visit(reader, number));
    buffer_integer(&reader->copy, 0, 1);
}

static bool makes_sense(const struct mail *mail, size_t body_size)
{
    if (mail->kind == MAIL_STUB)
        return mail->mapping.start < mail->mapping.end &&
               mail->mapping.end - mail->mapping.start == body_size;
    if (mail->kind == MAIL_MAPPING || mail->kind == MAIL_UNMAPPING)
        return mail->mapping.start < mail->mapping.end;
    for (size_t i = 0; mail->kind == MAIL_CAPTURE && i < MAILBOX_RANGES; i++) {
        if (mail->capture.ranges[i].size > body_size)
            return false;
        body_size -= mail->capture.ranges[i].size;
    }
    return mail->kind < MAIL_KINDS;
}

bool mail_reader_next(struct mail_reader *reader, struct letter *letter)
{
    while (reader->waiting.count) {
        uint32_t first = reader->waiting.items[--reader->waiting.count];
        take_chain(reader, first);
        struct mail *mail = (struct mail *)reader->copy.bytes;
        size_t size = reader->copy.size - 1;
        if (size >= sizeof *mail && makes_sense(mail, size - sizeof *mail)) {
            mail->name[sizeof mail->name - 1] = '\0';
            *letter = (struct letter){mail, (const uint8_t *)(mail + 1), size - sizeof *mail};
            return true;
        }
        reader->mailbox->lost_notices++;
    }
    return false;
}

void mail_reader_deinit(struct mail_reader *reader)
{
    vector_deinit(&reader->waiting);
    buffer_deinit(&reader->copy);
}
