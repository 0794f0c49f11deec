/* own_signals SCENE: uses signals, timers and stacks in ways that a signal sampler could disturb,
 * and exits with 0 only if all is as it would be without one. */
#include <alloca.h>
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include "../burn.h"

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static volatile int counts[NSIG];

static void count(int number)
{
    counts[number]++;
}

static void await_success(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void burn_in_child(long milliseconds)
{
    pid_t child = fork();
    if (child == 0) {
        burn(milliseconds);
        _exit(0);
    }
    await_success(child);
}

static void handlers(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    burn(100);
    for (int number = 1; number < NSIG; number++)
        signal(number, count);
    struct itimerval often = {{0, 20000}, {0, 20000}};
    setitimer(ITIMER_PROF, &often, NULL);
    while (counts[SIGPROF] < 8)
        burn(5);
    for (int number = 1; number < NSIG; number++)
        CHECK(number == SIGPROF || counts[number] == 0);
}

static void masks(void)
{
    sigset_t all, pending;
    struct signalfd_siginfo info;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    burn(250);
    CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
    CHECK(read(fd, &info, sizeof info) < 0 && errno == EAGAIN);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0 && errno == EAGAIN);
    raise(SIGPROF);
    CHECK(sigwaitinfo(&all, NULL) == SIGPROF);
}

/* Each call is long in the kernel before it sleeps, which is where a timer would catch it. */
static void blocking(void)
{
    static struct pollfd idle[1000];
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (size_t i = 0; i < 1000; i++)
        idle[i] = (struct pollfd){ends[0], POLLIN};
    for (int round = 0; round < 1000; round++) {
        CHECK(ppoll(idle, 1000, &(struct timespec){0, 20000}, NULL) == 0);
        CHECK(usleep(1) == 0);
    }
    burn(250);
}

/* The program's signal must be the one that ends the call, and its handler must have run. */
static void interrupted(void)
{
    sigset_t ours, none;
    sigemptyset(&none);
    sigemptyset(&ours);
    sigaddset(&ours, SIGUSR1);
    sigprocmask(SIG_BLOCK, &ours, NULL);
    signal(SIGUSR1, count);
    for (int round = 1; round < 50000; round++) {
        kill(getpid(), SIGUSR1);
        sigsuspend(&none);
        CHECK(counts[SIGUSR1] == round);
    }
    burn(250);
}

static stack_t alternate;

static NOINLINE void on_alternate(int number)
{
    char here;
    CHECK((size_t)(&here - (char *)alternate.ss_sp) < alternate.ss_size);
    burn(number == SIGUSR1 ? 150 : 50);
}

static NOINLINE void raise_on(void *memory, size_t size, int number)
{
    stack_t seen;
    alternate = (stack_t){.ss_sp = memory, .ss_size = size};
    CHECK(sigaltstack(&alternate, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == memory && seen.ss_size == size);
    sigaction(number, &(struct sigaction){.sa_handler = on_alternate, .sa_flags = SA_ONSTACK},
              NULL);
    raise(number);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

static void alternate_stacks(void)
{
    char local[1 << 16];
    raise_on(malloc(1 << 16), 1 << 16, SIGUSR1);
    raise_on(local, sizeof local, SIGUSR1);
}

static void measure_frame(int number)
{
    char here;
    counts[number] = (char *)alternate.ss_sp + alternate.ss_size - &here;
}

/* It has room for one signal, and not for two. */
static void tight_stack(void)
{
    alternate = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    sigaltstack(&alternate, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = measure_frame, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR2);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    burn(250);
    size_t size = counts[SIGUSR2] + 1400;
    size = size < 5120 ? 5120 : size; /* the least that every kernel accepts */
    raise_on(malloc(size), size, SIGUSR2);
}

static NOINLINE void *nearly_full(void *bottom)
{
    char here;
    volatile char *rest = alloca(&here - (char *)bottom - 600);
    *rest = 0;
    burn(250);
    return (void *)(uintptr_t)*rest;
}

static void small_stack(void)
{
    size_t guard = getpagesize(), size = PTHREAD_STACK_MIN;
    char *memory =
        mmap(NULL, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, guard, PROT_NONE);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory + guard, size);
    CHECK(pthread_create(&thread, &attributes, nearly_full, memory + guard) == 0);
    pthread_join(thread, NULL);
}

static NOINLINE int descend(int depth)
{
    volatile int frame[32];
    frame[0] = depth;
    if (depth > 1)
        descend(depth - 1);
    else
        burn(400);
    return frame[0];
}

static void deep(void)
{
    descend(5000);
}

static void huge(void)
{
    volatile char frame[4 << 20];
    frame[0] = 0;
    printf("%d\n", getpid());
    fflush(stdout);
    while (access("begin", F_OK) != 0)
        usleep(10000);
    for (int round = 0; round < 60; round++)
        burn_in_child(15 + frame[0]);
    puts("done");
    fflush(stdout);
}

static void coroutine(void)
{
    static ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
    callee.uc_link = &caller;
    makecontext(&callee, deep, 0);
    swapcontext(&caller, &callee);
}

static void large_fork(void)
{
    size_t size = 256 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        (void)*(volatile char *)(memory + at);
    *memory = 1;
    for (int round = 0; round < 10; round++)
        burn_in_child(25);
}

static void *burn_until_cancelled(void *unused)
{
    for (;; pthread_testcancel())
        burn(1);
    return unused;
}

static int burn_in_c11(void *unused)
{
    burn(100);
    return unused ? 0 : 42;
}

/* The C library uses the sampler's signal for setgid, and makes a thread for the timer. */
static void libc_threads(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    burn(150);
    thrd_t c11;
    int result;
    CHECK(thrd_create(&c11, burn_in_c11, NULL) == thrd_success);
    CHECK(thrd_join(c11, &result) == thrd_success && result == 42);
    pthread_t thread;
    void *outcome;
    pthread_create(&thread, NULL, burn_until_cancelled, NULL);
    for (int round = 0; round < 10; round++)
        CHECK(setgid(getgid()) == 0);
    pthread_cancel(thread);
    CHECK(pthread_join(thread, &outcome) == 0 && outcome == PTHREAD_CANCELED);
}

static void raw_reset(void)
{
    for (long number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, (long[4]){0}, NULL, 8L);
    burn(250);
}

static void confine(unsigned call, unsigned its_fate, unsigned others_fate)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, its_fate),
        BPF_STMT(BPF_RET | BPF_K, others_fate),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) == 0);
}

static void sandbox(void)
{
    burn(250);
    confine(SYS_exit_group, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    for (unsigned i = 0; i < 50000000; i++)
        burn_sink++;
    _exit(0);
}

static void sandboxed_child(void)
{
    burn(250);
    confine(SYS_timer_create, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    CHECK(system("/bin/true; exit") == 0);
}

static void *spawn_shell(void *variables)
{
    pid_t child;
    char *words[] = {"sh", "-c", "test $A = b", NULL};
    CHECK(posix_spawnp(&child, "sh", NULL, NULL, words, variables) == 0);
    await_success(child);
    return NULL;
}

/* A list of these variables would not fit on the thread's stack. */
static void large_environment(void)
{
    static char *variables[20000];
    for (size_t i = 0; i < 19999; i++)
        variables[i] = "A=b";
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    CHECK(pthread_create(&thread, &attributes, spawn_shell, variables) == 0);
    pthread_join(thread, NULL);
    burn(250);
}

static void no_descriptors(void)
{
    closefrom(0);
    burn_in_child(250);
}

int main(int argc, char **argv)
{
#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        SCENE(handlers),         SCENE(masks),
        SCENE(blocking),         SCENE(interrupted),
        SCENE(alternate_stacks), SCENE(tight_stack),
        SCENE(small_stack),      SCENE(deep),
        SCENE(coroutine),        SCENE(large_fork),
        SCENE(libc_threads),     SCENE(raw_reset),
        SCENE(sandbox),          SCENE(huge),
        SCENE(sandboxed_child),  SCENE(large_environment),
        SCENE(no_descriptors),
    };
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            return scenes[i].play(), 0;
    errx(2, "no such scene");
}
