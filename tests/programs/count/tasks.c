/* Makes threads and processes, and looks at its own. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modes.h"

WHOLE static void *worker(void *turns)
{
    spin((long)turns);
    return NULL;
}

static void run_threads(int rounds, long turns)
{
    pthread_t all[4];
    while (rounds--) {
        for (long i = 0; i < 4; i++)
            pthread_create(&all[i], NULL, worker, (void *)(turns * (i + 1)));
        for (int i = 0; i < 4; i++)
            pthread_join(all[i], NULL);
    }
}

WHOLE static void threads(void)
{
    run_threads(2, 100);
}

WHOLE static void parallel(void)
{
    run_threads(1, 10000000);
}

WHOLE static void crowd(void)
{
    run_threads(2500, 1);
}

static void await(pid_t pid)
{
    int status;
    waitpid(pid, &status, 0);
    printf("status %x\n", status);
}

WHOLE static void child(void)
{
    spin(30);
    _exit(7);
}

WHOLE static void processes(void)
{
    char *again[] = {"again", "child", NULL};
    pid_t pid;
    spin(500);
    if ((pid = fork()) == 0)
        child();
    await(pid);
    if ((pid = vfork()) == 0) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        _exit(execv("/proc/self/exe", again));
    await(pid);
    printf("%d\n", posix_spawn(&pid, "/nowhere", NULL, NULL, again, NULL));
    posix_spawn(&pid, arguments[0], NULL, NULL, again, NULL);
    await(pid);
    fflush(stdout);
    fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), again, again + 2);
}

static void show_file(const char *path)
{
    char text[4096];
    int fd = open(path, O_RDONLY);
    printf("%s, by descriptor %d: ", path, fd);
    fwrite(text, 1, read(fd, text, sizeof text), stdout);
    putchar('\n');
}

WHOLE static void introspect(void)
{
    char path[4096] = "";
    struct stat opened, named;
    sink = readlink("/proc/self/exe", path, sizeof path - 1);
    fstat(open("/proc/self/exe", O_RDONLY), &opened);
    stat("/proc/self/exe", &named);
    printf("%s %ld %ld %s\n", path, opened.st_size, named.st_size, (char *)getauxval(AT_EXECFN));
    show_file("/proc/self/comm");
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    struct rlimit limit = {200 << 20, 200 << 20};
    setrlimit(RLIMIT_AS, &limit);
    getrlimit(RLIMIT_AS, &limit);
    printf("%lu %d\n", limit.rlim_cur, !!malloc(100 << 20));
}

WHOLE static void confined(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 2, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EDOM),
    };
    setvbuf(stdout, NULL, _IONBF, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
          &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
    printf("%ld\n", syscall(SYS_getppid) + errno);
    spin(9);
    sink++;
}

WHOLE static void show_chance(void)
{
    unsigned long numbers[3];
    sink = getrandom(numbers, 16, 0) + read(open("/dev/urandom", O_RDONLY), numbers + 2, 8);
    printf("%lx %lx %lx\n", numbers[0], numbers[2], *(unsigned long *)getauxval(AT_RANDOM));
}

WHOLE static void show_addresses(void)
{
    void *mapped = mmap(NULL, 4 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%p %p %p %p %p\n", (void *)&mapped, malloc(1), (void *)show_addresses, (void *)puts,
           mremap(mapped, 4 << 20, 1 << 24, MREMAP_MAYMOVE));
}

WHOLE static void show_processor(void)
{
    printf("intel %d sse4.2 %d avx2 %d\n", !!__builtin_cpu_is("intel"),
           !!__builtin_cpu_supports("sse4.2"), !!__builtin_cpu_supports("avx2"));
}

WHOLE static void use_segment(void)
{
    spin(10);
    __asm__ volatile("mov %%gs:0, %%rax" : : : "rax");
}

WHOLE static void old_call(void)
{
    __asm__ volatile("mov $20, %%eax; int $0x80" : : : "rax");
}

MODES(MODE(threads), MODE(parallel), MODE(crowd), MODE(processes), MODE(child), MODE(introspect),
      MODE(confined), MODE(show_chance), MODE(show_addresses), MODE(show_processor),
      MODE(use_segment), MODE(old_call))
