/* step OUTPUT COMMAND...: single-steps a command with all its threads and children, and writes how
 * often each address was executed. A repeated string instruction counts once, and one that faults
 * not at all. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ADDRESSES = 1 << 20, TASKS = 1 << 22 };

static struct {
    unsigned long address, count;
} counts[ADDRESSES];

/* The instruction that each thread has been told to run, or 0. */
static unsigned long running[TASKS];

static void count(unsigned long address)
{
    size_t slot = address % ADDRESSES;
    while (counts[slot].count && counts[slot].address != address)
        slot = (slot + 1) % ADDRESSES;
    counts[slot].address = address;
    counts[slot].count++;
}

/* Returns the signal to pass on. */
static int take_stop(pid_t tid, int status)
{
    struct user_regs_struct registers;
    siginfo_t info;
    if (status >> 16 || ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0 ||
        ptrace(PTRACE_GETSIGINFO, tid, 0, &info) != 0)
        return 0;
    bool is_trap = info.si_signo == SIGTRAP;
    if (is_trap && running[tid] && running[tid] != registers.rip)
        count(running[tid]);
    bool passes = is_trap ? info.si_code == SI_KERNEL : info.si_signo != SIGSTOP;
    /* The next stop is then at the start of the handler. SIGCHLD has none. */
    running[tid] = passes && info.si_signo != SIGCHLD ? 0 : registers.rip;
    return passes ? info.si_signo : 0;
}

int main(int argc, char **argv)
{
    pid_t child = argc > 2 ? fork() : -1;
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[2], argv + 2);
        _exit(127);
    }
    int status, last_status = 1;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return 1;
    ptrace(PTRACE_SETOPTIONS, child, 0,
           PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
               PTRACE_O_EXITKILL);
    for (pid_t tid = child; tid > 0; tid = waitpid(-1, &status, __WALL)) {
        if (WIFSTOPPED(status))
            ptrace(PTRACE_SINGLESTEP, tid, 0, take_stop(tid, status));
        else if (tid == child)
            last_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    FILE *output = fopen(argv[1], "w");
    for (size_t slot = 0; slot < ADDRESSES; slot++)
        if (counts[slot].count)
            fprintf(output, "%lx %lu\n", counts[slot].address, counts[slot].count);
    fclose(output);
    return last_status;
}
