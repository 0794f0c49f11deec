#include "record/mail_reader.h"

#include "base/clock.h"

static bool is_block(uint32_t number)
{
    return number && number < MAILBOX_BLOCKS;
}

void mail_reader_collect(struct mail_reader *reader)
{
    struct mailbox *mailbox = reader->mailbox;
    mailbox->emptied_ns = clock_now_ns();
    for (uint32_t first = atomic_exchange(&mailbox->latest, 0);
         is_block(first) && reader->waiting.count < MAILBOX_BLOCKS;
         first = mailbox->blocks[first].before)
        vector_push(&reader->waiting, first);
}

static void copy_chain(struct mail_reader *reader, uint32_t number)
{
    reader->copy.size = 0;
    for (size_t count = 0; is_block(number) && count < MAILBOX_BLOCKS; count++) {
        const volatile struct mailbox_block *block = &reader->mailbox->blocks[number];
        size_t size = block->size;
        buffer_bytes(&reader->copy, (const void *)block->bytes, MIN(size, sizeof block->bytes));
        number = block->next;
    }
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
        copy_chain(reader, first);
        mailbox_free(reader->mailbox, first);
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
