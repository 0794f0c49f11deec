/* Finds the ledger's entry for the calling thread's stack. Takes no locks and keeps errno, so it is
 * safe in a signal handler, also one that interrupts it or never returns. Needs little stack. */
#pragma once

#include "agent/watch/watch.h"

/* What is being counted. */
struct watched_call {
    enum ledger_kind kind;
    const char *name; /* a constant; or NULL */
    bool has_file;
    int fd;
    const void *caller, *taker; /* as in a ledger_notice */
    struct ledger_lock lock;
};

/* Returns false if there is no memory. */
bool entries_start(void);

/* Gives that memory back, and the ledger's entries after the last that a call under way may have.
 * The gate is closed and empty. */
void entries_stop(struct ledger *ledger);

/* NULL if the call cannot be counted. The first call with a stack waits while the mailbox is full
 * and the recorder lives. */
struct ledger_entry *entries_find(const struct watched_call *call);

/* The process's peak entry. Valid once there is an entry. */
struct ledger_entry *entries_peak(void);

static inline void entries_add(_Atomic uint64_t *sum, uint64_t amount)
{
    atomic_fetch_add_explicit(sum, amount, memory_order_relaxed);
}
