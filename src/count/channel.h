/* backstay's end of the memory that it shares with the engine. */
#pragma once

#include "channel/counts.h"
#include "launch/doorbell.h"
#include "launch/preload.h"

struct count_channel {
    struct preload memory;
    struct doorbell bell; /* rings when a thread may have a question */
    struct counts *shared;
};

#define COUNT_CHANNEL_NONE ((struct count_channel){PRELOAD_NONE})

MUST_CHECK struct error *count_channel_init(struct count_channel *channel,
                                            const struct count_settings *settings);

/* Starts a thread, so call it after the program's process is made. The same thread must close. */
MUST_CHECK struct error *count_channel_listen(struct count_channel *channel);

/* How many of the threads' entries may be in use. */
uint32_t count_channel_extent(const struct count_channel *channel);

/* Lets a thread go on whose question has been answered. */
void count_channel_answer(struct count_thread *thread);

/* Reads a thread's fast state and counters, without giving memory to those that it never used. */
void count_channel_read_area(const struct count_channel *channel, uint32_t position, void *copy,
                             size_t size);

/* Frees an entry for another thread. */
void count_channel_free(struct count_channel *channel, uint32_t position);

/* From now on no question is answered, and new programs run without the engine. */
void count_channel_close(struct count_channel *channel);

void count_channel_deinit(struct count_channel *channel);
