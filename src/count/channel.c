#include "count/channel.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/memory.h"

static struct error *check_limit(int resource, const char *command, rlim_t needed)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= needed)
        return NULL;
    return error_advise(
        error_new("count reserves %ju GiB of addresses, though it uses few of them, "
                  "and '%s' allows less",
                  (uintmax_t)howmany(needed, 1 << 30), command),
        "raise it, or use 'backstay record'");
}

struct error *count_channel_init(struct count_channel *channel,
                                 const struct count_settings *settings)
{
    const rlim_t for_engine = 1 << 30;
    TRY(check_limit(RLIMIT_AS, "ulimit -v", sizeof(struct counts) + for_engine));
    TRY(check_limit(RLIMIT_DATA, "ulimit -d", for_engine));
    TRY(preload_share(&channel->memory, "backstay-counts", sizeof(struct counts)));
    struct counts *shared = channel->shared = channel->memory.memory;
    madvise(shared, sizeof *shared, MADV_DONTDUMP);
    shared->version = COUNTS_VERSION;
    shared->settings = *settings;
    snprintf(shared->path, sizeof shared->path, "/proc/%d/fd/%d", getpid(),
             channel->memory.memory_fd);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->presence, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return NULL;
}

struct error *count_channel_listen(struct count_channel *channel)
{
    TRY(doorbell_start(&channel->bell, &channel->shared->doorbell));
    pthread_mutex_lock(&channel->shared->presence);
    return NULL;
}

uint32_t count_channel_extent(const struct count_channel *channel)
{
    uint32_t extent = channel->shared->thread_extent;
    return MIN(extent, COUNTS_MOST_THREADS);
}

void count_channel_answer(struct count_thread *thread)
{
    thread->question = QUESTION_NONE;
    syscall(SYS_futex, &thread->question, FUTEX_WAKE, 1);
}

void count_channel_read_area(const struct count_channel *channel, uint32_t position, void *copy,
                             size_t size)
{
    off_t offset = channel->shared->areas[position] - (uint8_t *)channel->shared;
    if (pread(channel->memory.memory_fd, copy, size, offset) != (ssize_t)size)
        memcpy(copy, channel->shared->areas[position], size);
}

void count_channel_free(struct count_channel *channel, uint32_t position)
{
    if (madvise(channel->shared->areas[position], COUNTS_AREA_SIZE, MADV_REMOVE) == 0)
        channel->shared->threads[position].state = THREAD_FREE;
    else
        channel->shared->threads[position].state = THREAD_CLAIMED;
}

void count_channel_close(struct count_channel *channel)
{
    if (doorbell_stop(&channel->bell))
        pthread_mutex_unlock(&channel->shared->presence);
}

void count_channel_deinit(struct count_channel *channel)
{
    count_channel_close(channel);
    preload_deinit(&channel->memory);
}
