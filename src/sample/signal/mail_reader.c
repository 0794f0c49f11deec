#include "sample/signal/mail_reader.h"

#include <sys/stat.h>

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
    return capture->glimpse_size <= body_size && capture->metric <= MAIL_METRIC_ENTRY &&
           capture->weight < absurd_weight;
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

static struct mail_message note_of_damage(struct mail_reader *reader)
{
    static struct mail note = {MAIL_NOTE};
    reader->has_told_of_damage = true;
    return (struct mail_message){&note, (const uint8_t *)DAMAGE_TEXT, strlen(DAMAGE_TEXT)};
}

bool mail_reader_next(struct mail_reader *reader, struct mail_message *message)
{
    while (reader->waiting.count) {
        uint32_t first = reader->waiting.items[--reader->waiting.count];
        take_chain(reader, first);
        struct mail *mail = (struct mail *)reader->copy.bytes;
        size_t size = reader->copy.size - 1;
        if (size >= sizeof *mail && makes_sense(mail, size - sizeof *mail)) {
            mail->name[sizeof mail->name - 1] = '\0';
            *message =
                (struct mail_message){mail, (const uint8_t *)(mail + 1), size - sizeof *mail};
            return true;
        }
        reader->mailbox->lost_notices++;
        reader->is_damaged |= size < sizeof *mail || !is_empty_mapping(mail);
    }
    if (!reader->is_damaged || reader->has_told_of_damage)
        return false;
    *message = note_of_damage(reader);
    return true;
}

void mail_reader_deinit(struct mail_reader *reader)
{
    vector_deinit(&reader->waiting);
    buffer_deinit(&reader->copy);
}

struct delivery {
    struct mailbox *mailbox;
    const struct event_handler *handler;
};

static void emit(const struct delivery *delivery, struct event *event)
{
    delivery->handler->handle(delivery->handler->context, event);
}

static struct event event_for(const struct mail *mail, enum event_kind kind)
{
    return (struct event){kind, mail->time_ns, mail->pid, mail->tid};
}

static bool move_to_range(struct memory *memory, uint64_t address, size_t size)
{
    const struct mail_message *message = memory->context;
    struct memory window = *memory;
    window.bytes = message->body;
    for (size_t i = 0; i < MAILBOX_RANGES; i++, window.bytes += window.size) {
        window.start = message->mail->capture.ranges[i].start;
        window.size = message->mail->capture.ranges[i].size;
        if (memory_in_window(&window, address, size)) {
            *memory = window;
            return true;
        }
    }
    return false;
}

/* A walk that ran off the end of a limited copy asks for more of the next. */
static void adapt_copy(struct mailbox *mailbox, const struct mail_range *range, uint64_t missed)
{
    uint64_t needed = missed - range->start;
    if (range->is_limited && needed >= range->size && needed < MAILBOX_LARGEST_COPY)
        mailbox->unbounded_copy = MAX(mailbox->unbounded_copy,
                                      MIN(howmany(needed, 4096) * 4 * 4096, MAILBOX_LARGEST_COPY));
}

static void take_rename(const struct delivery *delivery, const struct mail_message *message)
{
    struct event event = event_for(message->mail, EVENT_RENAME);
    event.name = message->mail->name;
    emit(delivery, &event);
}

static void take_entry(const struct delivery *delivery, const struct mail_message *message)
{
    struct event event = event_for(message->mail, EVENT_ENTRY);
    event.entry.bytes = message->body;
    event.entry.size = message->body_size;
    emit(delivery, &event);
}

static void take_capture(const struct delivery *delivery, const struct mail_message *message)
{
    const struct mail_capture *capture = &message->mail->capture;
    bool is_sample = capture->metric == MAIL_METRIC_SAMPLES;
    struct event event = event_for(message->mail, is_sample ? EVENT_CAPTURE : EVENT_ENTRY_CAPTURE);
    event.capture = (struct capture){
        .kind = CAPTURE_NATIVE,
        .registers = capture->registers,
        .stack = {capture->ranges[0].start, capture->ranges[0].size, message->body,
                  capture->ranges[1].size ? move_to_range : NULL, (void *)message},
        .weight = capture->weight,
    };
    if (capture->glimpse_size)
        event.capture.glimpse = (struct glimpse_bytes){
            message->body + message->body_size - capture->glimpse_size, capture->glimpse_size};
    for (size_t i = 0; i < MAILBOX_RANGES; i++)
        if (capture->ranges[i].is_limited)
            event.capture.if_cut = ENDING_PAST_THE_COPY;
    emit(delivery, &event);
    for (size_t i = 0; i < MAILBOX_RANGES; i++)
        adapt_copy(delivery->mailbox, &capture->ranges[i], event.capture.stack.missed);
}

/* The loader knows a library by a link to it, where the kernel would name the file. */
static void take_mapping(const struct delivery *delivery, const struct mail_message *message)
{
    const struct mail_mapping *mapping = &message->mail->mapping;
    const char *path = (const char *)message->body;
    AUTO_FREE char *target = mapping->inode ? realpath(path, NULL) : NULL;
    struct stat status;
    if (target && stat(target, &status) == 0 && status.st_ino == mapping->inode)
        path = target;
    struct event event = event_for(
        message->mail, message->mail->kind == MAIL_MAPPING ? EVENT_MAPPING : EVENT_UNMAPPING);
    event.mapping =
        (struct mapping){mapping->start, mapping->end, mapping->file_offset, mapping->inode, path};
    emit(delivery, &event);
}

static void take_stub(const struct delivery *delivery, const struct mail_message *message)
{
    const struct mail_mapping *mapping = &message->mail->mapping;
    struct event event = event_for(message->mail, EVENT_MAPPING);
    event.mapping = (struct mapping){mapping->start, mapping->end, .path = "[sigreturn]",
                                     .bytes = message->body};
    emit(delivery, &event);
}

static void take_exec(const struct delivery *delivery, const struct mail_message *message)
{
    struct event event = event_for(message->mail, EVENT_EXEC);
    event.name = message->mail->name;
    emit(delivery, &event);
}

static void take_fork(const struct delivery *delivery, const struct mail_message *message)
{
    struct event event = event_for(message->mail, EVENT_FORK);
    event.parent_tid = message->mail->parent_tid;
    emit(delivery, &event);
}

static void take_exit(const struct delivery *delivery, const struct mail_message *message)
{
    struct event event = event_for(message->mail, EVENT_EXIT);
    emit(delivery, &event);
}

void mail_message_emit(const struct mail_message *message, struct mailbox *mailbox,
                       const struct event_handler *handler)
{
    static void (*const takers[MAIL_KINDS])(const struct delivery *,
                                            const struct mail_message *) = {
        [MAIL_CAPTURE] = take_capture,   [MAIL_MAPPING] = take_mapping,
        [MAIL_UNMAPPING] = take_mapping, [MAIL_STUB] = take_stub,
        [MAIL_EXEC] = take_exec,         [MAIL_FORK] = take_fork,
        [MAIL_EXIT] = take_exit,         [MAIL_ENTRY] = take_entry,
        [MAIL_RENAME] = take_rename,
    };
    takers[message->mail->kind](&(struct delivery){mailbox, handler}, message);
}
