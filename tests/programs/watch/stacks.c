/* Allocates, waits and writes on small stacks of each kind, and prints how much of each that took.
 */
#include <alloca.h>
#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define STEP static __attribute__((noinline, noclone))

enum { PAINTED = 6 << 10, GAP = 256, SMALL = 28 << 10, PAINT = 0x5a, TICKS = 20, JUMPS = 3000 };

static int sink;
static sem_t never;
static sigjmp_buf restart;
static void *volatile block;
static volatile int depth, ticks;
static char *volatile outer_frame;

STEP void work(void)
{
    assert(write(sink, "12345", 5) == 5);
    free(block = malloc(5000));
    assert(sem_timedwait(&never, &(struct timespec){0}) == -1);
}

/* The agent cannot walk through a frame without unwind information, and copies the stack. */
void call_bare(void (*function)(void));

STEP void measure(void)
{
    volatile char *low = (char *)alloca(1) - GAP - PAINTED;
    for (int i = 0; i < PAINTED; i++)
        low[i] = PAINT;
    work();
    call_bare(work);
    for (depth = PAINTED; depth && *low == PAINT; low++)
        depth--;
}

STEP void *in_thread(void *unused)
{
    void *low;
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &(size_t){0});
    block = alloca((char *)&low - (char *)low - PAINTED - 2048);
    measure();
    return unused;
}

STEP void in_handler(int number)
{
    (void)number;
    measure();
}

STEP void in_coroutine(void)
{
    measure();
}

static void run_handler(void (*handler)(int), char *stack, int mask_byte)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_SIGINFO};
    memset(&action.sa_mask, mask_byte, sizeof action.sa_mask);
    assert(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SMALL}, NULL) == 0);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static void *start_handler(void *stack)
{
    run_handler(in_handler, stack ?: alloca(SMALL), 0xff);
    return NULL;
}

static void *start_coroutine(void *stack)
{
    ucontext_t coroutine, home;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack ?: alloca(SMALL), .ss_size = SMALL};
    coroutine.uc_link = &home;
    makecontext(&coroutine, in_coroutine, 0);
    swapcontext(&home, &coroutine);
    return NULL;
}

static void report(void *(*start)(void *), void *stack, size_t size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    assert(pthread_create(&thread, &attributes, start, stack) == 0);
    pthread_join(thread, NULL);
    printf("%d\n", depth);
}

/* It must land under the handler that it interrupts. */
static void tick(int number)
{
    (void)number;
    assert(!outer_frame || (uintptr_t)(outer_frame - (char *)alloca(1)) - 1 < SMALL);
    ticks += outer_frame != NULL;
}

STEP void be_interrupted(int number)
{
    (void)number;
    outer_frame = alloca(1);
    while (ticks < TICKS)
        assert(write(sink, "", 0) == 0);
    outer_frame = NULL;
}

static void jump(int number)
{
    siglongjmp(restart, number);
}

/* Most of these jumps leave the agent in the middle of its work. */
STEP int abandon_calls(void)
{
    signal(SIGALRM, jump);
    if (sigsetjmp(restart, 1))
        ticks++;
    else
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (ticks < JUMPS)
        assert(write(sink, "", 0) == 0);
    signal(SIGALRM, SIG_IGN);
    work();
    return 0;
}

int main(int count, char **words)
{
    static char stack[SMALL];
    sink = open("/dev/null", O_WRONLY);
    sem_init(&never, 0, 0);
    if (count > 1 && strcmp(words[1], "jumps") == 0)
        return abandon_calls();
    report(in_thread, NULL, PTHREAD_STACK_MIN);
    for (int is_inner = 0; is_inner <= 1; is_inner++) {
        report(start_handler, is_inner ? NULL : stack, 1 << 20);
        report(start_coroutine, is_inner ? NULL : stack, 1 << 20);
    }
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_ONSTACK | SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    run_handler(be_interrupted, stack, 0);
}
