#include "launch/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/pidfd.h"

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127, KILLED_BY_SIGNAL = 128 };

/* A byte means "go". The channel closes with a successful exec; otherwise errno comes back. */
static _Noreturn void run_child(int channel, char *const *argv)
{
    char go;
    if (read(channel, &go, sizeof go) != sizeof go)
        _exit(EXIT_FAILURE);
    execvp(argv[0], argv);
    int code = errno;
    send(channel, &code, sizeof code, MSG_NOSIGNAL);
    _exit(code == ENOENT || code == ENOTDIR ? NOT_FOUND : NOT_EXECUTABLE);
}

struct error *launch_init(struct launch *launch, char *const *argv)
{
    *launch = (struct launch){.command = argv[0], .exit_fd = -1, .channel = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno("cannot start %s", launch->command);
    AUTO_CLOSE int child_end = ends[1];
    launch->channel = ends[0];
    launch->pid = fork();
    if (launch->pid == 0) {
        close(launch->channel);
        run_child(child_end, argv);
    }
    /* If SIGCHLD came to us ignored, the kernel would throw the exit status away. */
    signal(SIGCHLD, SIG_DFL);
    if (launch->pid < 0 || (launch->exit_fd = pidfd_of(launch->pid)) < 0)
        return error_from_errno("cannot start %s", launch->command);
    return NULL;
}

struct error *launch_inherit(struct launch *launch, pid_t pid)
{
    *launch = (struct launch){.pid = pid, .exit_fd = pidfd_of(pid), .channel = -1};
    if (launch->exit_fd < 0 || waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT))
        return error_from_errno("cannot wait for process %d", pid);
    return NULL;
}

struct error *launch_release(struct launch *launch)
{
    AUTO_CLOSE int channel = launch->channel;
    launch->channel = -1;
    int code;
    send(channel, "", 1, MSG_NOSIGNAL);
    if (recv(channel, &code, sizeof code, MSG_WAITALL) != sizeof code)
        return NULL;
    return launch_failure(launch->command, code);
}

struct error *launch_failure(const char *command, int code)
{
    const char *cause = strerror(code);
    if (code == ENOENT && !strchr(command, '/'))
        cause = "command not found";
    else if (code == ENOENT && access(command, F_OK) == 0)
        cause = "its interpreter or dynamic loader does not exist";
    return error_new("cannot run %s: %s", command, cause);
}

static struct launch_outcome reap(pid_t pid)
{
    int status = 0;
    struct rusage usage = {0};
    TEMP_FAILURE_RETRY(wait4(pid, &status, 0, &usage));
    return (struct launch_outcome){
        .status = WIFSIGNALED(status) ? KILLED_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status),
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .kernel_ns = usage.ru_stime.tv_sec * SECOND + usage.ru_stime.tv_usec * MICROSECOND,
        .cpu_ns = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
                  (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND,
    };
}

struct launch_outcome launch_wait(struct launch *launch)
{
    if (!launch->has_outcome)
        launch->outcome = reap(launch->pid);
    launch->has_outcome = true;
    return launch->outcome;
}

void launch_deinit(struct launch *launch)
{
    bool is_waiting = launch->channel >= 0 && launch->pid > 0;
    close_indirect(&launch->exit_fd);
    close_indirect(&launch->channel);
    if (is_waiting)
        launch_wait(launch);
}
