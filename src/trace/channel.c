#include "trace/channel.h"

#include <libgen.h>

#include "base/memory.h"

#define AGENT_NAME "libbackstay-agent"

struct error *trace_channel_init(struct trace_channel *channel, enum channel_mode mode,
                                 uint32_t node_capacity)
{
    AUTO_FREE char *library = NULL;
    TRY(preload_find_agent(AGENT_NAME ".so", &library));
    channel->archive_path = xformat("%s/" AGENT_NAME ".a", dirname(library));
    TRY(preload_init(&channel->preload, AGENT_NAME ".so", PRELOAD_LAST, CHANNEL_VARIABLE,
                     channel_size(node_capacity)));
    channel->shared = channel->preload.memory;
    channel->shared->version = CHANNEL_VERSION;
    channel->shared->mode = mode;
    channel->shared->node_capacity = node_capacity;
    return NULL;
}

struct error *trace_channel_listen(struct trace_channel *channel)
{
    return doorbell_start(&channel->bell, &channel->shared->doorbell);
}

bool trace_channel_close(struct trace_channel *channel)
{
    bool was_open = !atomic_exchange(&channel->shared->is_closed, true);
    doorbell_stop(&channel->bell);
    return was_open;
}

void trace_channel_deinit(struct trace_channel *channel)
{
    if (channel->shared)
        trace_channel_close(channel);
    preload_deinit(&channel->preload);
    free(channel->archive_path);
}
