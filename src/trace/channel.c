#include "trace/channel.h"

#include <errno.h>
#include <libgen.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/memory.h"

#define AGENT_NAME "libbackstay-agent"

struct error *trace_channel_init(struct trace_channel *channel, enum channel_mode mode,
                                 uint32_t node_capacity)
{
    AUTO_FREE char *library = NULL;
    TRY(preload_find(AGENT_NAME ".so", &library));
    channel->archive_path = xformat("%s/" AGENT_NAME ".a", dirname(library));
    TRY(preload_init(&channel->preload, AGENT_NAME ".so", PRELOAD_LAST, CHANNEL_VARIABLE,
                     channel_size(node_capacity)));
    channel->shared = channel->preload.memory;
    channel->shared->version = CHANNEL_VERSION;
    channel->shared->mode = mode;
    channel->shared->node_capacity = node_capacity;
    return NULL;
}

static void *listen_for_agents(void *context)
{
    struct trace_channel *channel = context;
    struct timespec longest_wait = clock_timespec(SECOND);
    for (uint32_t heard = 0; channel->is_listening;) {
        syscall(SYS_futex, &channel->shared->doorbell, FUTEX_WAIT, heard, &longest_wait);
        heard = channel->shared->doorbell;
        eventfd_write(channel->bell_fd, 1);
    }
    return NULL;
}

struct error *trace_channel_listen(struct trace_channel *channel)
{
    channel->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (channel->bell_fd < 0)
        return error_from_errno("eventfd failed");
    channel->is_listening = true;
    errno = pthread_create(&channel->listener, NULL, listen_for_agents, channel);
    if (!errno)
        return NULL;
    channel->is_listening = false;
    return error_from_errno("cannot start a thread");
}

void trace_channel_raise(_Atomic uint32_t *word)
{
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

bool trace_channel_close(struct trace_channel *channel)
{
    bool was_open = !atomic_exchange(&channel->shared->is_closed, true);
    if (atomic_exchange(&channel->is_listening, false)) {
        trace_channel_raise(&channel->shared->doorbell);
        pthread_join(channel->listener, NULL);
    }
    return was_open;
}

void trace_channel_deinit(struct trace_channel *channel)
{
    if (channel->shared)
        trace_channel_close(channel);
    preload_deinit(&channel->preload);
    close_indirect(&channel->bell_fd);
    free(channel->archive_path);
}
