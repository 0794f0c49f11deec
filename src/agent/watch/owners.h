/* Which call allocated the block around an address, so that a lock on the heap has a name.
 *
 * Each block that lives is one word in a table, at a place that its address gives. A block whose
 * place is taken is left out: the older is likelier to last, and to hold a lock that is shared.
 * Takes no locks, and is safe in a signal handler. */
#pragma once

#include "agent/watch/watch.h"

/* Returns false if there is no memory. */
bool owners_start(void);

/* Gives it back. The gate is closed and empty. */
void owners_stop(void);

/* `caller` is a return address. */
void owners_add(const void *block, size_t size, const void *caller);
void owners_remove(const void *block);

/* NULL if the block is not known, or begins more than 16 KB before the address. */
const void *owners_find(const void *address);
