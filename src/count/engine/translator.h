/* Makes blocks of the program's code, and links them as their exits are first taken. */
#pragma once

#include "count/engine/cache.h"

/* How a thread that leaves by the exit arrives at the block. */
enum arrival translator_arrival(const struct exit *exit, uint32_t left_function, uint64_t left_end,
                                const struct block *block);

/* The block for the address, or NULL if no code can run there. The exit, which may be NULL, then
 * leads to it without the engine. Needs the engine's lock, and room in the cache. */
struct block *translator_follow(struct thread *thread, struct exit *exit, uint64_t address);

/* The counter for the instructions before an exit. */
uint32_t translator_counter(struct exit *exit);
