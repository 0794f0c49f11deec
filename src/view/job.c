#include "view/job.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/pidfd.h"

static int own_terminal = -1; /* in the job's process */

static void enter_terminal(const struct job *job)
{
    close(job->terminal);
    own_terminal = job->kept_end;
    setsid();
    ioctl(own_terminal, TIOCSCTTY, 0);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(own_terminal, fd);
}

/* When a session's leader ends, the kernel hangs up on the foreground: here, on whatever the
 * program has left running. So the foreground first goes to a group that has only a corpse. */
void job_spare_survivors(void)
{
    pid_t decoy = fork();
    if (decoy == 0)
        _exit(setpgid(0, 0));
    if (decoy > 0 && waitid(P_PID, decoy, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0) {
        tcsetpgrp(own_terminal, decoy);
        waitpid(decoy, NULL, 0);
    }
}

static struct error *open_terminal(struct job *job)
{
    struct termios modes;
    tcdrain(STDOUT_FILENO); /* a background job stops here, before it reads the shell's modes */
    if (tcgetattr(STDOUT_FILENO, &modes) != 0 ||
        openpty(&job->terminal, &job->kept_end, NULL, &modes, NULL) != 0)
        return error_from_errno("cannot make a terminal for the program");
    fcntl(job->terminal, F_SETFD, FD_CLOEXEC);
    fcntl(job->kept_end, F_SETFD, FD_CLOEXEC);
    fcntl(job->terminal, F_SETFL, O_NONBLOCK);
    job_resize(job);
    return NULL;
}

struct error *job_start(struct job *job, int (*run)(void *context, int socket), void *context,
                        int *socket)
{
    *job = (struct job){.exit_fd = -1, .terminal = -1, .kept_end = -1, .status = -1};
    TRY(open_terminal(job));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno("cannot start the recorder");
    *socket = ends[0];
    job->pid = fork();
    if (job->pid == 0) {
        close(ends[0]);
        enter_terminal(job);
        send(ends[1], "", 1, MSG_NOSIGNAL);
        exit(run(context, ends[1]));
    }
    close(ends[1]);
    signal(SIGCHLD, SIG_DFL);
    if (job->pid < 0 || (job->exit_fd = pidfd_of(job->pid)) < 0)
        return error_from_errno("cannot start the recorder");
    recv(*socket, &(char){0}, 1, 0); /* from then on, signals can reach it through its terminal */
    return NULL;
}

void job_signal(const struct job *job, int signal_number)
{
    if (job->exit_fd < 0)
        return;
    bool is_for_group =
        signal_number == SIGSTOP || signal_number == SIGCONT || signal_number == SIGHUP;
    if (signal_number == SIGINT || signal_number == SIGQUIT)
        ioctl(job->terminal, TIOCSIG, signal_number);
    else
        kill(is_for_group ? -job->pid : job->pid, signal_number);
}

bool job_asks_for_secret(const struct job *job)
{
    struct termios modes;
    return tcgetattr(job->terminal, &modes) == 0 && (modes.c_lflag & (ICANON | ECHO)) == ICANON;
}

void job_resize(const struct job *job)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(job->terminal, TIOCSWINSZ, &size);
}

void job_wait(struct job *job)
{
    if (job->exit_fd < 0)
        return;
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(job->pid, &status, 0));
    job->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    job->status = job->signal ? 128 + job->signal : WEXITSTATUS(status);
    close(job->exit_fd);
    job->exit_fd = -1;
}

void job_deinit(struct job *job)
{
    close_indirect(&job->exit_fd);
    close_indirect(&job->terminal);
    close_indirect(&job->kept_end);
}
