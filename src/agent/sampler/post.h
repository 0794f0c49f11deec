/* Writes messages into the mailbox. Safe in a signal handler: never waits, and makes no system
 * call. */
#pragma once

#include "channel/mailbox.h"

/* A message that is being written. */
struct draft {
    struct mail *mail; /* in its first block */
    uint32_t first, last;
    uint32_t block_limit;
};

/* Starts a message whose `mail` is zero but for its kind, time and thread, which is the caller's.
 * Returns false if there is no room, or the gate is closed. */
bool post_begin(struct draft *draft, enum mail_kind kind);

/* Where the message goes on, and in `size` how much fits there. NULL if there is no more room. */
uint8_t *post_room(struct draft *draft, size_t *size);

/* Keeps that many bytes of the room. */
void post_advance(struct draft *draft, size_t size);

/* Returns false if they do not all fit. */
bool post_append(struct draft *draft, const void *bytes, size_t size);

/* One of these ends every draft. */
void post_send(struct draft *draft);
void post_discard(struct draft *draft);

/* Sends a whole message, or counts it as lost. If it has no `pid`, it is about the calling thread.
 * `text` may be NULL. */
void post_notice(const struct mail *notice, const char *text);

/* Tells the user, through the profile, what is not seen. */
static inline void post_note(const char *text)
{
    post_notice(&(struct mail){MAIL_NOTE}, text);
}

/* memcpy, which no sanitizer checks. */
void post_copy(void *to, const void *from, size_t size);
