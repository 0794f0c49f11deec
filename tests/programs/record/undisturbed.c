/* undisturbed SCENE: works on a large stack, and then does something that goes wrong for a thread
 * that is traced or signalled. Exits with 1 if it does go wrong. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"
#include "../slowness.h"

static NOINLINE void descend(int depth)
{
    volatile char frame[1000] = {0};
    if (depth)
        descend(depth - 1);
    else
        burn(100 * SLOWNESS);
    burn_sink += frame[0];
}

static void work(void)
{
    descend(200);
}

/* Its SIGCHLD is ignored, and so wakes only a thread that is traced. */
static void end_a_child_after(int milliseconds)
{
    if (fork() == 0)
        _exit(usleep(milliseconds * 1000));
}

static int write_much(void)
{
    static char bytes[1 << 20];
    int ends[2];
    if (pipe(ends) != 0)
        err(2, "pipe");
    if (fork() == 0) {
        close(ends[1]);
        usleep(150000);
        while (read(ends[0], bytes, sizeof bytes) > 0)
            continue;
        _exit(0);
    }
    end_a_child_after(50);
    return write(ends[1], bytes, sizeof bytes) != sizeof bytes;
}

static int wait_in_peace(void)
{
    end_a_child_after(50);
    return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 150) != 0;
}

static int find_no_signal(void)
{
    sigset_t all, pending;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    work();
    return sigpending(&pending) != 0 || !sigisemptyset(&pending);
}

static int be_traced_by_a_child(void)
{
    int status;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (fork() == 0)
        _exit(ptrace(PTRACE_SEIZE, getppid(), NULL, NULL) != 0);
    return wait(&status) < 0 || status != 0;
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    work();
    if (strcmp(scene, "write") == 0)
        return write_much();
    if (strcmp(scene, "wait") == 0)
        return wait_in_peace();
    if (strcmp(scene, "signals") == 0)
        return find_no_signal();
    if (strcmp(scene, "debugger") == 0)
        return be_traced_by_a_child();
    if (strcmp(scene, "exec") == 0)
        execv(argv[2], argv + 2);
    errx(2, "cannot play '%s'", scene);
}
