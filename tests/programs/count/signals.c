/* Takes signals in many ways, and prints what it sees of them. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "modes.h"

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

static char *page;
static const char *expected_pc;
static int skip;

/* Makes the page usable, or skips the instruction. */
WHOLE static void on_fault(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    printf("signal %d code %d at its place %d address %d rax %llx rcx %llx carry %lld\n", number,
           info->si_code, registers[REG_RIP] == (greg_t)expected_pc,
           info->si_addr == page || info->si_addr == expected_pc, registers[REG_RAX],
           registers[REG_RCX], registers[REG_EFL] & 1);
    registers[REG_RIP] += skip;
    mprotect(page, 4096, PROT_READ | PROT_WRITE | (expected_pc == page ? PROT_EXEC : 0));
}

#define PROVOKE(instructions, skipped, prepare)                                                    \
    do {                                                                                           \
        mprotect(page, 4096, PROT_NONE);                                                           \
        skip = skipped;                                                                            \
        __asm__ volatile("sub $128, %%rsp; lea 1f(%%rip), %%rax; mov %%rax, %0;" prepare           \
                         "; mov $11, %%eax; mov $22, %%ecx; stc;" instructions "; add $128, %%rsp" \
                         : "=m"(expected_pc)                                                       \
                         : "b"(page)                                                               \
                         : "rax", "rcx", "rdx", "rdi", "memory");                                  \
    } while (0)

WHOLE static void faults(void)
{
    static const int numbers[] = {SIGSEGV, SIGILL, SIGFPE, SIGTRAP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        handle(numbers[i], on_fault, SA_NODEFER); /* a step resets a blocked SIGTRAP */
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < 2; round++) {
        PROVOKE("nop; 1: movb $0xc3, (%%rbx); nop", 0, "");
        PROVOKE("1: ud2; nop", 2, "");
        PROVOKE("1: div %%edi", 2, "xor %%edi, %%edi");
        PROVOKE("int3; 1: nop", 0, "");
        PROVOKE("1: call *(%%rbx)", 2, "");
        PROVOKE("call *%%rbx; 1:", 0, "mov %%rbx, %0");
    }
}

static sigjmp_buf rescue;
static char alternate[1 << 16];

WHOLE static void on_overflow(int number, siginfo_t *info, void *context)
{
    stack_t now;
    sigaltstack(NULL, &now);
    printf("%d %d: on the other stack %d, flags %d, change %d\n", number, info && context,
           (size_t)((char *)&now - alternate) < sizeof alternate, now.ss_flags,
           sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) ? errno : 0);
    siglongjmp(rescue, 1);
}

WHOLE static void recurse(void)
{
    volatile char room[4000];
    if ((room[0] = 1))
        recurse();
    sink += room[0];
}

WHOLE static void overflow(void)
{
    sigaltstack(&(stack_t){alternate, .ss_size = sizeof alternate}, NULL);
    handle(SIGSEGV, on_overflow, SA_ONSTACK);
    for (volatile int i = 0; i < 2; i++)
        if (!sigsetjmp(rescue, 1))
            recurse();
    spin(50);
    sink++;
}

WHOLE static void show_mask(int number, siginfo_t *info, void *context)
{
    sigset_t now;
    sigprocmask(SIG_BLOCK, NULL, &now);
    printf("%d with %d: blocked %lx, before %lx\n", number, info->si_value.sival_int,
           *(unsigned long *)&now, *(unsigned long *)&((ucontext_t *)context)->uc_sigmask);
    spin(20);
    sink++;
}

WHOLE static void masks(void)
{
    sigset_t all, others;
    sigfillset(&all);
    sigemptyset(&others);
    sigaddset(&others, SIGHUP);
    handle(SIGUSR1, show_mask, SA_NODEFER);
    handle(SIGUSR2, show_mask, SA_RESETHAND);
    handle(SIGRTMIN, show_mask, 0);
    sigqueue(getpid(), SIGUSR1, (union sigval){1});
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigqueue(getpid(), SIGUSR2, (union sigval){2});
    sigsuspend(&others);
    for (int i = 0; i < 3; i++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){i});
    sigprocmask(SIG_SETMASK, &others, NULL);
    struct sigaction old;
    sigaction(SIGUSR2, NULL, &old);
    printf("reset %d, flags %x\n", old.sa_handler == SIG_DFL, old.sa_flags);
    printf("bad %d %d\n", sigaction(SIGKILL, &old, NULL), sigaltstack((void *)8, NULL) ? errno : 0);
}

static int ends[2];
static _Atomic long ticks;

static void tick_every(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void feed_late(int number, siginfo_t *info, void *context)
{
    if (number && info && context && ++ticks == 3)
        sink = write(ends[1], "x", 1);
}

WHOLE static void restarts(void)
{
    char byte;
    sink = pipe(ends);
    handle(SIGALRM, feed_late, SA_RESTART);
    tick_every(2000);
    printf("restarted: %zd\n", read(ends[0], &byte, 1));
    handle(SIGALRM, feed_late, 0);
    printf("interrupted: %d\n", read(ends[0], &byte, 1) < 0 && errno == EINTR);
    tick_every(0);
}

WHOLE static void on_tick(int number, siginfo_t *info, void *context)
{
    ticks += number && info && context;
    __asm__ volatile("pcmpeqd %%xmm0, %%xmm0; xor %%eax, %%eax" : : : "xmm0", "rax");
    spin(3);
    sink++;
}

WHOLE static double mix(double sum, unsigned long number)
{
    return number % 3 ? sum + (double)(number & 7) : sum / 2;
}

static double (*volatile to_mix)(double, unsigned long) = mix;

WHOLE static void *work(void *result)
{
    double sum = 0;
    unsigned long number = 1;
    for (int i = 0; i < 4000000; i++) {
        number = number * 6364136223846793005UL + 1;
        sum = i % 2 ? to_mix(sum, number >> 40) : mix(sum, number >> 50);
        if (i % 512 == 0)
            getppid();
    }
    *(double *)result = sum;
    return NULL;
}

/* The work is the same with any number of signals, which it says on standard error. */
WHOLE static void storm(void)
{
    double results[2];
    pthread_t thread;
    handle(SIGALRM, on_tick, SA_RESTART);
    tick_every(atol(arguments[2]));
    pthread_create(&thread, NULL, work, &results[1]);
    work(&results[0]);
    pthread_join(thread, NULL);
    tick_every(0);
    printf("%a %a\n", results[0], results[1]);
    fprintf(stderr, "ticks %ld\n", ticks);
}

static void on_stray(int number, siginfo_t *info, void *context)
{
    printf("signal %d code %d %d\n", number, info->si_code, !!context);
    siglongjmp(rescue, 1);
}

/* Calls an address that cannot exist, and one past the end of a file. */
WHOLE static void strays(void)
{
    void *past = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, memfd_create("empty", 0), 0);
    handle(SIGSEGV, on_stray, 0);
    handle(SIGBUS, on_stray, 0);
    if (!sigsetjmp(rescue, 1))
        ((void (*)(void))0x4141414141414141)();
    if (!sigsetjmp(rescue, 1))
        ((void (*)(void))past)();
}

WHOLE static void blocked(void)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGSEGV);
    raise(SIGTRAP);
    signal(SIGUSR1, SIG_IGN);
    sigpending(&set);
    printf("pending %lx\n", *(unsigned long *)&set);
}

WHOLE static void crash(void)
{
    spin(1000);
    __asm__ volatile("nop; nop; movb $0, 0; nop");
}

WHOLE static void killed(void)
{
    spin(1000);
    raise(SIGKILL);
    sink++;
}

MODES(MODE(faults), MODE(overflow), MODE(masks), MODE(restarts), MODE(storm), MODE(crash),
      MODE(killed), MODE(strays), MODE(blocked))
