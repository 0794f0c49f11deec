/* Finds where a thread state's chain starts. That takes care for a few instructions of each call
 * and yield, since the compiler orders the stores that link a frame as it likes. */
#pragma once

#include "runtime/python/chain.h"

/* Whether the state has the ID of the thread that is being read. */
bool python_has_our_id(struct glimpse *glimpse, uint64_t state);

/* The chain is at its end if it is empty or another thread's. The peek has not failed afterwards.
 */
struct python_chain python_top_of(struct glimpse *glimpse, uint64_t state);
