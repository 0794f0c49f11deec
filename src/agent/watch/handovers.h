/* Blame for a lock that processes share. They cannot share a debt, which a waiter that is killed
 * would run up for ever. So a holder leaves its entry in the ledger, and the waiter adds to that.
 * Both must have the lock at the same address, as after a fork. Keeps errno. */
#pragma once

#include "agent/watch/entries.h"

/* For a thread that is about to release a lock that has waiters. The entry may be NULL. */
void handovers_offer(const void *lock, const struct ledger_entry *entry);

/* For one that has got a lock after waiting. Charges the last holder its part of that time, and
 * returns how much that was. */
uint64_t handovers_charge(const void *lock, uint64_t start_ns, uint64_t now_ns);
