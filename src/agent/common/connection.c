#include "agent/common/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/footprint.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/number.h"

enum { TEXT_SIZE = 64 };

static const uint64_t check_period_ns = 50 * MILLISECOND;
static const uint64_t patience_ns = 120 * SECOND; /* planning patches for a huge library is slow */

static char link_path[TEXT_SIZE], target[TEXT_SIZE], variable[3 * TEXT_SIZE];

/* The recorder's process ID may have gone to another by now. */
static bool is_link_ours(void)
{
    char found[TEXT_SIZE] = "";
    return readlink(link_path, found, sizeof found - 1) > 0 &&
           strncmp(found, target, strlen(target)) == 0;
}

/* Before Linux 5.9 the kernel tells only whether there is any. 0 if it cannot be asked. */
static long count_filters(const char *status_path)
{
    static char text[16 << 10];
    long fd = syscall(SYS_openat, AT_FDCWD, status_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    long size = syscall(SYS_read, fd, text, sizeof text - 1);
    syscall(SYS_close, fd);
    text[MAX(size, 0)] = '\0';
    const char *line = strstr(text, "\nSeccomp_filters:") ?: strstr(text, "\nSeccomp:");
    return line ? number_parse(strchr(line, ':') + 1, NULL, 10) : 0;
}

/* The variable starts with the recorder's folder in /proc. */
bool connection_is_confined(const char *name)
{
    const char *link = getenv(name), *end = link ? strstr(link, "/fd/") : NULL;
    long count = end ? count_filters("/proc/self/status") : 0;
    if (!count)
        return false;
    char path[sizeof "/proc/2147483647/status"];
    snprintf(path, sizeof path, "%.*s/status", (int)(end - link), link);
    return count > count_filters(path);
}

uint64_t connection_space_limit(void)
{
    struct rlimit all = {RLIM_INFINITY}, data = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &all);
    getrlimit(RLIMIT_DATA, &data);
    return MIN(all.rlim_cur, data.rlim_cur);
}

void *connection_open(const char *name, size_t most, size_t *size)
{
    const char *value = getenv(name);
    const char *space = value ? strchr(value, ' ') : NULL;
    if (!space)
        return NULL;
    snprintf(link_path, sizeof link_path, "%.*s", (int)(space - value), value);
    snprintf(target, sizeof target, "%s", space + 1);
    if (!is_link_ours())
        return NULL;
    snprintf(variable, sizeof variable, "%s=%s %s", name, link_path, target);
    int fd = open(link_path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stat status = {0};
    fstat(fd, &status);
    *size = MIN((size_t)status.st_size, most);
    void *memory = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, *size, MADV_DONTDUMP);
    footprint_add(memory, *size);
    return memory;
}

/* A process that has changed its user may no longer look. */
bool connection_is_alive(void)
{
    errno = 0;
    return is_link_ours() || errno == EACCES;
}

const char *connection_variable(void)
{
    return variable;
}

/* The round that was under way may have missed this request, but the next has seen it. */
static bool is_overlooked(const struct channel *channel, uint32_t first_round)
{
    return channel->rounds - first_round >= 2;
}

bool connection_await(struct channel *channel, _Atomic uint32_t *word, uint32_t value)
{
    static _Atomic bool has_given_up; /* the program could clear the channel's flag */
    struct timespec period = clock_timespec(check_period_ns);
    uint32_t first_round = channel->rounds;
    for (uint64_t waited_ns = 0; *word == value && !channel->is_closed && !has_given_up;) {
        channel->doorbell++;
        syscall(SYS_futex, &channel->doorbell, FUTEX_WAKE, 1);
        if (syscall(SYS_futex, word, FUTEX_WAIT, value, &period) == 0 || errno == EAGAIN)
            continue;
        waited_ns += check_period_ns;
        if (is_overlooked(channel, first_round) && *word == value) {
            channel->is_damaged = true;
            has_given_up = true;
        } else if (waited_ns >= patience_ns || !connection_is_alive()) {
            channel->is_closed = true;
            has_given_up = true;
        }
    }
    return *word != value;
}
