#include "record/trace_channel.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/hooks.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"

#define AGENT_NAME "libbackstay-agent"

/* Both places are relative to this program: that of a build, and that of an installation. */
static struct error *find_agent(char **folder)
{
    static const char *const places[] = {"src/agent", BACKSTAY_AGENT_FROM_BIN};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_from_errno("cannot find the agent: /proc/self/exe");
    const char *home = dirname(program);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *place = xformat("%s/%s", home, places[i]);
        AUTO_FREE char *library = xformat("%s/" AGENT_NAME ".so", place);
        if (access(library, R_OK) == 0 && (*folder = realpath(place, NULL)))
            return NULL;
    }
    return error_new("cannot find the agent, %s/" BACKSTAY_AGENT_FROM_BIN "/" AGENT_NAME
                     ".so; install backstay again",
                     home);
}

static void append_to_variable(const char *name, const char *item)
{
    const char *old = getenv(name) ?: "";
    AUTO_FREE char *value = xformat("%s%s%s", old, *old ? ":" : "", item);
    setenv(name, value, true);
}

static struct error *preload_agent(struct trace_channel *channel)
{
    AUTO_FREE char *folder = NULL;
    TRY(find_agent(&folder));
    channel->archive_path = xformat("%s/" AGENT_NAME ".a", folder);
    AUTO_FREE char *path = xformat("%s/" AGENT_NAME ".so", folder);
    /* LD_PRELOAD has no way to quote these. */
    if (strpbrk(path, " :$")) {
        channel->agent_fd = open(path, O_RDONLY | O_CLOEXEC);
        free(path);
        path = xformat("/proc/%d/fd/%d", getpid(), channel->agent_fd);
    }
    append_to_variable("LD_PRELOAD", path);
    append_to_variable("ASAN_OPTIONS", CHANNEL_ASAN_OPTION);
    return NULL;
}

/* Sealed, so that the program cannot make this process fault by shrinking it. */
static struct error *map_memory(struct trace_channel *channel, const char *name)
{
    uint64_t size = channel_size(channel->node_capacity);
    int fd = channel->memory_fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    sighandler_t old_handler = signal(SIGXFSZ, SIG_IGN);
    bool is_sized = fd >= 0 && ftruncate(fd, size) == 0 &&
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    signal(SIGXFSZ, old_handler);
    void *memory =
        is_sized ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (memory == MAP_FAILED)
        return error_from_errno("cannot reserve %" PRIu64 " MB to share with the program",
                                size >> 20);
    channel->shared = memory;
    return NULL;
}

struct error *trace_channel_init(struct trace_channel *channel, enum channel_mode mode,
                                 uint32_t node_capacity)
{
    channel->node_capacity = node_capacity;
    AUTO_FREE char *name = xformat("backstay-%" PRIx64, clock_now_ns());
    TRY(map_memory(channel, name));
    channel->shared->version = CHANNEL_VERSION;
    channel->shared->mode = mode;
    channel->shared->node_capacity = node_capacity;
    AUTO_FREE char *value = xformat("/proc/%d/fd/%d /memfd:%s", getpid(), channel->memory_fd, name);
    setenv(CHANNEL_VARIABLE, value, true);
    return preload_agent(channel);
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
    if (channel->shared) {
        trace_channel_close(channel);
        munmap(channel->shared, channel_size(channel->node_capacity));
    }
    close_indirect(&channel->memory_fd);
    close_indirect(&channel->agent_fd);
    close_indirect(&channel->bell_fd);
    free(channel->archive_path);
}
