#include "linux/exit_poll.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/pidfd.h"

static const uint64_t longest_fork_ns = 30 * SECOND;

struct exit_poll_entry {
    pid_t pid;
    uint64_t added_ns;
};

void exit_poll_add(struct exit_poll *exit_poll, pid_t pid)
{
    if (map_get(&exit_poll->is_listed, pid) != MAP_ABSENT)
        return;
    map_set(&exit_poll->is_listed, pid, true);
    vector_push(&exit_poll->living, (struct exit_poll_entry){pid, clock_now_ns()});
}

/* Also if nobody has waited for it yet. */
static bool has_ended(pid_t pid)
{
    AUTO_CLOSE int fd = pidfd_of(pid);
    return fd < 0 ? errno == ESRCH : poll(&(struct pollfd){fd, POLLIN}, 1, 0) > 0;
}

void exit_poll_check(struct exit_poll *exit_poll, bool is_last)
{
    uint64_t now_ns = clock_now_ns();
    size_t kept = exit_poll->ended.count = 0;
    VECTOR_EACH(entry, &exit_poll->living) {
        if (entry->pid > 0 ? has_ended(entry->pid)
                           : is_last || now_ns - entry->added_ns > longest_fork_ns) {
            vector_push(&exit_poll->ended, entry->pid);
            map_remove(&exit_poll->is_listed, entry->pid);
        } else {
            exit_poll->living.items[kept++] = *entry;
        }
    }
    exit_poll->living.count = kept;
}

void exit_poll_deinit(struct exit_poll *exit_poll)
{
    vector_deinit(&exit_poll->living);
    vector_deinit(&exit_poll->ended);
    map_deinit(&exit_poll->is_listed);
}
