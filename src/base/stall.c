#include "base/stall.h"

#include <poll.h>
#include <signal.h>

enum { GLANCE_MS = 100, GRACE_MS = 1000 };

static _Atomic bool has_request;
static _Atomic int abandoned_fd = -1; /* gets no second grace */

static bool is_asked_to_end(void)
{
    sigset_t pending;
    sigpending(&pending);
    return has_request || sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
           sigismember(&pending, SIGHUP) || sigismember(&pending, SIGQUIT);
}

bool stall_has_room(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){fd, POLLOUT}, 1, timeout_ms) != 0;
}

bool stall_await_room(int fd)
{
    while (!is_asked_to_end())
        if (stall_has_room(fd, GLANCE_MS))
            return true;
    if (stall_has_room(fd, fd == abandoned_fd ? 0 : GRACE_MS))
        return true;
    abandoned_fd = fd;
    return false;
}

void stall_note_request_to_end(void)
{
    has_request = true;
}
