/* The recorder's end of the channel: making it, leading agents to it, and hearing from them. */
#pragma once

#include "channel/channel.h"
#include "launch/doorbell.h"
#include "launch/preload.h"

/* Start one with PRELOAD_NONE. */
struct trace_channel {
    struct preload preload;
    struct doorbell bell; /* rings when an agent waits */
    struct channel *shared;
    char *archive_path; /* of the agent for static programs */
};

/* Makes the channel, and changes this process's environment so that programs load the agent. */
MUST_CHECK struct error *trace_channel_init(struct trace_channel *channel, enum channel_mode mode,
                                            uint32_t node_capacity);
void trace_channel_deinit(struct trace_channel *channel);

/* Starts the thread that makes the bell work. */
MUST_CHECK struct error *trace_channel_listen(struct trace_channel *channel);

/* From now on no agent waits for the recorder. Returns false if one had given up before. */
bool trace_channel_close(struct trace_channel *channel);
