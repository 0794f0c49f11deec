/* Finds the ledger's entry for the calling thread's stack. Takes no locks and keeps errno, so it is
 * safe in a signal handler, also one that interrupts it or never returns. Needs little stack. */
#pragma once

#include "agent/watch/watch.h"

/* What is being counted. */
struct subject {
    enum ledger_topic topic;
    const char *call;   /* a constant; or NULL */
    const void *caller; /* as in a ledger_notice */
    bool has_file;
    int fd;
};

/* Returns false if there is no memory. */
bool book_start(void);

/* Gives that memory back, and the ledger's entries after the last that a call under way may have.
 * The gate is closed and empty. */
void book_stop(struct ledger *ledger);

/* NULL if the call cannot be counted. The first call with a stack waits while the mailbox is full
 * and the recorder lives. */
struct ledger_entry *book_entry(const struct subject *subject);

/* Valid once there is an entry. */
struct ledger_entry *book_cover(void);

static inline void book_add(_Atomic uint64_t *sum, uint64_t amount)
{
    atomic_fetch_add_explicit(sum, amount, memory_order_relaxed);
}
