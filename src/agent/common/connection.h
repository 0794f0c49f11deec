/* Reaching the recorder. No descriptor is kept, so the program may close them all.
 * Everything here runs aside. */
#pragma once

#include <stddef.h>

#include "channel/channel.h"

/* Whether the program has started under a seccomp filter that the recorder, which that variable
 * leads to, does not have. Makes only the system calls that its loader has just made. */
bool connection_is_confined(const char *name);

/* The lower of the limits that an agent's memory counts for: 'ulimit -v' and 'ulimit -d'. */
uint64_t connection_space_limit(void);

/* Maps the memory that a variable of the environment names. NULL if there is none, or its recorder
 * is gone. Maps no more than `most` bytes, and gives their number. */
void *connection_open(const char *name, size_t most, size_t *size);

/* Whether the recorder still has that memory. Changes errno. */
bool connection_is_alive(void);

/* "NAME=VALUE", as this process was given it; or empty. */
const char *connection_variable(void);

/* Wakes the recorder, and waits until `*word` is no longer `value`. Returns false if the recorder
 * has gone, stays silent or cannot see the request; from then on this process does not wait. */
bool connection_await(struct channel *channel, _Atomic uint32_t *word, uint32_t value);
