/* Sends requests on a thread of its own, so that whoever makes them never waits for the network.
 * Until they are through, they wait in a spool in memory. They go in order, but one that keeps
 * failing lets the others pass. */
#pragma once

#include "base/buffer.h"

enum outcome { OUTCOME_DELIVERED, OUTCOME_TRY_LATER, OUTCOME_REFUSED };

struct receipt {
    enum outcome outcome;
    bool was_sent;           /* there was a connection, so the request may be why it failed */
    uint64_t retry_after_ns; /* as the server asks, or 0 */
    char *reason;            /* in words; the sender frees it */
};

struct sender_options {
    void (*courier)(void *context, const struct buffer *request, uint64_t timeout_ns,
                    struct receipt *receipt);
    void *context;
    void (*warning)(const char *text); /* is called on the sender's thread */
    size_t spool_size;                 /* in bytes; past it, the oldest requests are dropped */
    uint64_t timeout_ns;               /* for one attempt, and for all that are left at the end */
};

enum fate { FATE_DELIVERED, FATE_REFUSED, FATE_CROWDED_OUT, FATE_EXPIRED, FATE_LEFT_OVER, FATES };

struct sender;

/* The thread starts with the first request, and has the signal mask of that moment. */
struct sender *sender_create(const struct sender_options *options);

/* Takes the request's bytes. */
void sender_add(struct sender *sender, struct buffer request);

/* Goes on trying for as long as the timeout, counts the requests by fate, and frees the sender. */
void sender_finish(struct sender *sender, uint64_t counts[FATES]);
