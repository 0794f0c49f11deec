/* Gives each stretch of instructions a counter, which is the same in all threads of a process. */
#pragma once

#include "count/engine/connection.h"

/* Taken after the engine's lock. It also guards the stacks that no thread is on. */
extern struct lock stretches_lock;

/* The counter for the first `length` instructions of a stretch. */
uint32_t stretches_counter(const struct count_stretch *whole, unsigned length, bool is_indirect);

/* The counter for an event at one of its instructions. */
uint32_t stretches_event_counter(const struct count_stretch *whole, unsigned index,
                                 enum count_event event);

/* The site for the call that ends it; 0 if there is no room. */
uint32_t stretches_site(const struct count_stretch *whole);

/* How far one of its instructions is from its start. */
unsigned stretches_offset(const struct count_stretch *whole, unsigned index);

/* In a new process, whose parent goes on filling the last chunk. */
void stretches_part_from_parent(void);
