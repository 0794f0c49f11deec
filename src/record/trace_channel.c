#include "record/trace_channel.h"

#include <errno.h>
#include <libgen.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "arch/hooks.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"

#define AGENT_NAME "libbackstay-agent"

struct error *trace_channel_init(struct trace_channel *channel, enum channel_mode mode,
                                 uint32_t node_capacity)
{
    channel->node_capacity = node_capacity;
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

void trace_channel_close(struct trace_channel *channel)
{
    channel->shared->is_closed = true;
    if (atomic_exchange(&channel->is_listening, false)) {
        trace_channel_raise(&channel->shared->doorbell);
        pthread_join(channel->listener, NULL);
    }
}

void trace_channel_settle(struct trace_channel *channel, uint32_t ended_pid)
{
    struct channel_thread *threads = channel->shared->threads;
    uint32_t claimed = channel->shared->thread_count, count = MIN(claimed, CHANNEL_THREADS - 1) + 1;
    AUTO_FREE uint64_t *ends = xcalloc(count, sizeof *ends); /* by first thread */
    uint32_t ended = 0;
    for (uint32_t number = 1; number < count; number++) {
        uint32_t first = threads[number].first_thread % count;
        ends[first] = MAX(ends[first], threads[number].last_ticks);
        ended = threads[number].pid == ended_pid ? first : ended;
    }
    ends[ended] = hook_ticks();
    for (struct channel_thread *thread = threads + 1; thread != threads + count; thread++) {
        uint64_t end = ends[thread->first_thread % count];
        uint32_t node = thread->running_node;
        if (!thread->is_settled && node && node < channel->node_capacity &&
            end > thread->last_ticks) {
            channel->shared->nodes[node].own_ticks += end - thread->last_ticks;
            thread->last_ticks = end;
        }
    }
}

void trace_channel_deinit(struct trace_channel *channel)
{
    if (channel->shared)
        trace_channel_close(channel);
    preload_deinit(&channel->preload);
    close_indirect(&channel->bell_fd);
    free(channel->archive_path);
}
