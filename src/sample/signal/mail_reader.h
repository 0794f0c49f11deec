/* Takes the agents' messages out of the mailbox, which it does not trust. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "channel/mailbox.h"
#include "target/event.h"

/* A zeroed one, given a mailbox, is ready. */
struct mail_reader {
    struct mailbox *mailbox;
    VECTOR(uint32_t) waiting; /* first blocks, the latest first */
    struct buffer copy;
    bool is_seen[MAILBOX_BLOCKS]; /* links may form a loop */
    size_t seen_count;
    bool is_damaged, has_told_of_damage;
};

/* One message, in the reader's own memory. */
struct mail_message {
    struct mail *mail;   /* of a known kind, with a terminated name */
    const uint8_t *body; /* a zero follows it; a capture's ranges are within it */
    size_t body_size;
};

/* Collects all that has been posted. To be called when mail_reader_next has returned false. */
void mail_reader_collect(struct mail_reader *reader);

/* The collected messages, in the order of posting. Each lasts until the next call. One that makes
 * no sense is counted as a lost notice. The first damage to the mailbox adds a note. */
bool mail_reader_next(struct mail_reader *reader, struct mail_message *message);

void mail_reader_deinit(struct mail_reader *reader);

/* Turns the agents' messages into events. */

/* For any kind but MAIL_PROGRAM and MAIL_NOTE. If the handler's walk needs more of a stack than was
 * copied, the agents are asked for more. */
void mail_message_emit(const struct mail_message *message, struct mailbox *mailbox,
                       const struct event_handler *handler);
