/* deny perf_event_open|ptrace|process_vm_readv|sched_setattr COMMAND...: runs a command as a
 * container would, with that system call failing. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(1, "too few arguments");
    unsigned call = strcmp(argv[1], "ptrace") == 0             ? SYS_ptrace
                    : strcmp(argv[1], "sched_setattr") == 0    ? SYS_sched_setattr
                    : strcmp(argv[1], "process_vm_readv") == 0 ? SYS_process_vm_readv
                                                               : SYS_perf_event_open;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        err(1, "seccomp");
    execvp(argv[2], argv + 2);
    err(1, "%s", argv[2]);
}
