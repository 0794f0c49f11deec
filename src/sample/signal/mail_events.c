#include "sample/signal/mail_events.h"

#include <sys/stat.h>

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
    const struct letter *letter = memory->context;
    struct memory window = *memory;
    window.bytes = letter->body;
    for (size_t i = 0; i < MAILBOX_RANGES; i++, window.bytes += window.size) {
        window.start = letter->mail->capture.ranges[i].start;
        window.size = letter->mail->capture.ranges[i].size;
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

static void take_rename(const struct delivery *delivery, const struct letter *letter)
{
    struct event event = event_for(letter->mail, EVENT_RENAME);
    event.name = letter->mail->name;
    emit(delivery, &event);
}

static void take_entry(const struct delivery *delivery, const struct letter *letter)
{
    struct event event = event_for(letter->mail, EVENT_ENTRY);
    event.entry.bytes = letter->body;
    event.entry.size = letter->body_size;
    emit(delivery, &event);
}

static void take_capture(const struct delivery *delivery, const struct letter *letter)
{
    const struct mail_capture *capture = &letter->mail->capture;
    bool is_sample = capture->metric == MAIL_METRIC_SAMPLES;
    struct event event = event_for(letter->mail, is_sample ? EVENT_CAPTURE : EVENT_ENTRY_CAPTURE);
    event.capture = (struct capture){
        .kind = CAPTURE_NATIVE,
        .registers = capture->registers,
        .stack = {capture->ranges[0].start, capture->ranges[0].size, letter->body,
                  capture->ranges[1].size ? move_to_range : NULL, (void *)letter},
        .weight = capture->weight,
    };
    for (size_t i = 0; i < MAILBOX_RANGES; i++)
        if (capture->ranges[i].is_limited)
            event.capture.if_cut = ENDING_PAST_THE_COPY;
    emit(delivery, &event);
    for (size_t i = 0; i < MAILBOX_RANGES; i++)
        adapt_copy(delivery->mailbox, &capture->ranges[i], event.capture.stack.missed);
}

/* The loader knows a library by a link to it, where the kernel would name the file. */
static void take_mapping(const struct delivery *delivery, const struct letter *letter)
{
    const struct mail_mapping *mapping = &letter->mail->mapping;
    const char *path = (const char *)letter->body;
    AUTO_FREE char *target = mapping->inode ? realpath(path, NULL) : NULL;
    struct stat status;
    if (target && stat(target, &status) == 0 && status.st_ino == mapping->inode)
        path = target;
    struct event event = event_for(
        letter->mail, letter->mail->kind == MAIL_MAPPING ? EVENT_MAPPING : EVENT_UNMAPPING);
    event.mapping =
        (struct mapping){mapping->start, mapping->end, mapping->file_offset, mapping->inode, path};
    emit(delivery, &event);
}

static void take_stub(const struct delivery *delivery, const struct letter *letter)
{
    const struct mail_mapping *mapping = &letter->mail->mapping;
    struct event event = event_for(letter->mail, EVENT_MAPPING);
    event.mapping = (struct mapping){mapping->start, mapping->end, .path = "[sigreturn]",
                                     .bytes = letter->body};
    emit(delivery, &event);
}

static void take_exec(const struct delivery *delivery, const struct letter *letter)
{
    struct event event = event_for(letter->mail, EVENT_EXEC);
    event.name = letter->mail->name;
    emit(delivery, &event);
}

static void take_fork(const struct delivery *delivery, const struct letter *letter)
{
    struct event event = event_for(letter->mail, EVENT_FORK);
    event.parent_tid = letter->mail->parent_tid;
    emit(delivery, &event);
}

static void take_exit(const struct delivery *delivery, const struct letter *letter)
{
    struct event event = event_for(letter->mail, EVENT_EXIT);
    emit(delivery, &event);
}

void mail_events_emit(const struct letter *letter, struct mailbox *mailbox,
                      const struct event_handler *handler)
{
    static void (*const takers[MAIL_KINDS])(const struct delivery *, const struct letter *) = {
        [MAIL_CAPTURE] = take_capture,   [MAIL_MAPPING] = take_mapping,
        [MAIL_UNMAPPING] = take_mapping, [MAIL_STUB] = take_stub,
        [MAIL_EXEC] = take_exec,         [MAIL_FORK] = take_fork,
        [MAIL_EXIT] = take_exit,         [MAIL_ENTRY] = take_entry,
        [MAIL_RENAME] = take_rename,
    };
    takers[letter->mail->kind](&(struct delivery){mailbox, handler}, letter);
}
