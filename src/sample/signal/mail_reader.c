#include "sample/signal/mail_reader.h"

#include "base/clock.h"
#include "channel/damage.h"

enum { SLACK_BLOCKS = MAILBOX_BLOCKS / 16 };

/* No run gets near this many periods or notices. */
static const uint64_t absurd = UINT64_C(1) << 60;
static const uint64_t absurd_weight = UINT32_MAX;

/* Whether the number is of a block that this collection has not met before. */
static bool visit(struct mail_reader *reader, uint32_t number)
{
    if (!number)
        return false;
    if (number >= MAILBOX_BLOCKS || reader->is_seen[number]) {
        reader->is_damaged = true;
        return false;
    }
    reader->seen_count++;
    return reader->is_seen[number] = true;
}

static bool is_head_sound(const struct mailbox *mailbox)
{
    return mailbox->version == MAILBOX_VERSION && !mailbox->is_damaged && mailbox->taken[0] & 1 &&
           mailbox->is_closed <= 1 && mailbox->unbounded_copy <= MAILBOX_LARGEST_COPY &&
           (mailbox->lost_periods | mailbox->lost_notices) < absurd;
}

void mail_reader_collect(struct mail_reader *reader)
{
    volatile struct mailbox *mailbox = reader->mailbox;
    reader->is_damaged |= !is_head_sound(reader->mailbox);
    mailbox->emptied_ns = clock_now_ns();
    mailbox->slack_rounds += reader->seen_count < SLACK_BLOCKS;
    memset(reader->is_seen, 0, sizeof reader->is_seen);
    reader->seen_count = 0;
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
        reader->is_damaged |= size > sizeof block->bytes;
        buffer_bytes(&reader->copy, (const void *)block->bytes, MIN(size, sizeof block->bytes));
        uint32_t next = block->next;
        mailbox_free(reader->mailbox, number);
        number = next;
    } while (visit(reader, number));
    buffer_integer(&reader->copy, 0, 1);
}

static bool is_capture_sound(const struct mail_capture *capture, size_t body_size)
{
    for (size_t i = 0; i < MAILBOX_RANGES; i++) {
        const struct mail_range *range = &capture->ranges[i];
        if (range->size > body_size || range->start > UINT64_MAX - range->size)
            return false;
        body_size -= range->size;
    }
    return capture->metric <= MAIL_METRIC_ENTRY && capture->weight < absurd_weight;
}

static bool makes_sense(const struct mail *mail, size_t body_size)
{
    const struct mail_mapping *mapping = &mail->mapping;
    switch (mail->kind) {
    case MAIL_CAPTURE:
        return is_capture_sound(&mail->capture, body_size);
    case MAIL_STUB:
        return mapping->start < mapping->end && mapping->end - mapping->start == body_size;
    case MAIL_MAPPING:
    case MAIL_UNMAPPING:
        return mapping->start < mapping->end;
    default:
        return mail->kind < MAIL_KINDS;
    }
}

/* A file may have an empty segment of code. */
static bool is_empty_mapping(const struct mail *mail)
{
    return mail->kind == MAIL_MAPPING && mail->mapping.start == mail->mapping.end;
}

static struct letter note_of_damage(struct mail_reader *reader)
{
    static struct mail note = {MAIL_NOTE};
    reader->has_told_of_damage = true;
    return (struct letter){&note, (const uint8_t *)DAMAGE_TEXT, strlen(DAMAGE_TEXT)};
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
        reader->is_damaged |= size < sizeof *mail || !is_empty_mapping(mail);
    }
    if (!reader->is_damaged || reader->has_told_of_damage)
        return false;
    *letter = note_of_damage(reader);
    return true;
}

void mail_reader_deinit(struct mail_reader *reader)
{
    vector_deinit(&reader->waiting);
    buffer_deinit(&reader->copy);
}
