#include "launch/end_watch.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"

enum { STACK_SIZE = 256 << 10 };

static void *await_end(void *context)
{
    struct end_watch *watch = context;
    struct pollfd watched[] = {{watch->exit_fd, POLLIN}, {watch->quit_fd, POLLIN}};
    TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
    if (watched[0].revents)
        watch->end_ns = clock_now_ns();
    return NULL;
}

struct error *end_watch_start(struct end_watch *watch, int exit_fd)
{
    watch->exit_fd = exit_fd;
    watch->quit_fd = eventfd(0, EFD_CLOEXEC);
    if (watch->quit_fd < 0)
        return error_from_errno("eventfd failed");
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, STACK_SIZE);
    int code = pthread_create(&watch->thread, &attr, await_end, watch);
    pthread_attr_destroy(&attr);
    watch->has_thread = !code;
    if (!code)
        return NULL;
    close(watch->quit_fd);
    errno = code;
    return error_from_errno("cannot start a thread");
}

void end_watch_deinit(struct end_watch *watch)
{
    if (!watch->has_thread)
        return;
    eventfd_write(watch->quit_fd, 1);
    pthread_join(watch->thread, NULL);
    close(watch->quit_fd);
}

uint64_t end_watch_time_ns(const struct end_watch *watch)
{
    return watch->end_ns ?: clock_now_ns();
}
