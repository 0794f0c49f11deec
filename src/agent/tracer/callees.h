/* What a slow call spent its time on: the quick calls under it, summed by context.
 *
 * Only its end shows that a call is slow. So each thread logs every quick call, and when the log is
 * full, adds up those of one context that no start of an open call separates. */
#pragma once

#include "agent/tracer/state.h"

/* Maps room for the logs, if slow calls are kept. Runs aside. */
void callees_reserve(void);

/* Unmaps it. No hook may be under way. */
void callees_give_back(void);

/* Give this thread an empty log, if one is free; and free it for another. */
void callees_start_thread(void);
void callees_end_thread(void);

/* A quick call of one of this thread's nodes has ended. The thread must have a log. */
void callees_add(uint32_t number, uint64_t start_ticks, uint64_t end_ticks);

/* The sums of all calls that are open now will lack something. */
void callees_lose(uint64_t now);

/* A slow call has ended. Posts its callees, and forgets them. */
void callees_post(uint32_t number, uint64_t start_ticks, uint64_t end_ticks);
