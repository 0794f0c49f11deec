#include "linux/roll_call.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>

#include "base/clock.h"

static const uint64_t longest_fork_ns = 30 * SECOND;

struct roll_call_entry {
    pid_t pid;
    uint64_t added_ns;
};

void roll_call_add(struct roll_call *roll_call, pid_t pid)
{
    if (map_get(&roll_call->is_listed, pid) != MAP_ABSENT)
        return;
    map_set(&roll_call->is_listed, pid, true);
    vector_push(&roll_call->living, (struct roll_call_entry){pid, clock_now_ns()});
}

/* Also if nobody has waited for it yet. */
static bool has_ended(pid_t pid)
{
    AUTO_CLOSE int fd = pidfd_open(pid, 0);
    return fd < 0 ? errno == ESRCH : poll(&(struct pollfd){fd, POLLIN}, 1, 0) > 0;
}

void roll_call_take(struct roll_call *roll_call, bool is_last)
{
    uint64_t now_ns = clock_now_ns();
    size_t kept = roll_call->ended.count = 0;
    VECTOR_EACH(entry, &roll_call->living) {
        if (entry->pid > 0 ? has_ended(entry->pid)
                           : is_last || now_ns - entry->added_ns > longest_fork_ns) {
            vector_push(&roll_call->ended, entry->pid);
            map_remove(&roll_call->is_listed, entry->pid);
        } else {
            roll_call->living.items[kept++] = *entry;
        }
    }
    roll_call->living.count = kept;
}

void roll_call_deinit(struct roll_call *roll_call)
{
    vector_deinit(&roll_call->living);
    vector_deinit(&roll_call->ended);
    map_deinit(&roll_call->is_listed);
}
