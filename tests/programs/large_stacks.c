/* large_stacks SCENE: stacks that the kernel's copy cannot hold. Exits with 1 if it is disturbed.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"
#include "slowness.h"

enum { DEPTH = 5000, SIDE_STACK_SIZE = 1 << 16 };

static volatile int signal_count;

static NOINLINE void descend(int depth, void (*work)(void))
{
    volatile char frame[64] = {0};
    if (depth > 1)
        descend(depth - 1, work);
    else
        work();
    burn_sink += frame[0];
}

static NOINLINE void long_burn(void)
{
    burn(600 * SLOWNESS);
}

static void short_burn(void)
{
    burn(1);
}

static NOINLINE void shallow(void)
{
    burn(3);
}

/* A quarter of the time is deep. A child's SIGCHLD, which is ignored, comes during some waits. */
static void alternate(void)
{
    int epoll = epoll_create1(0);
    for (int round = 0; round < 600; round++) {
        descend(DEPTH, short_burn);
        shallow();
        if (round % 50 == 49 && fork() == 0)
            _exit(usleep(500));
        if (epoll_wait(epoll, &(struct epoll_event){0}, 1, round % 50 == 49 ? 20 : 1) != 0)
            exit(1);
    }
}

/* The first signal that the thread gets while it is traced is an ignored one, in a long wait. */
static void wait_at_once(void)
{
    int epoll = epoll_create1(0);
    if (fork() == 0)
        _exit(usleep(800000));
    descend(DEPTH, short_burn);
    descend(DEPTH, short_burn);
    exit(epoll_wait(epoll, &(struct epoll_event){0}, 1, 1000) != 0);
}

static NOINLINE void huge_frame(void)
{
    volatile char untouched[4 << 20];
    untouched[0] = 0;
    long_burn();
    burn_sink += untouched[0];
}

/* Small enough for the kernel's copy, but with pages that are not in memory. */
static NOINLINE void hollow_frame(void)
{
    size_t page = getpagesize();
    char unused[2 * page];
    if (madvise(unused + -(size_t)unused % page, page, MADV_DONTNEED) != 0)
        exit(1);
    long_burn();
    burn_sink++;
}

/* Needs a raised limit. */
static NOINLINE void briefly_vast(void)
{
    volatile char untouched[80 << 20];
    untouched[0] = 0;
    burn(12);
    burn_sink += untouched[0];
}

static void on_side_stack(int signal_number)
{
    (void)signal_number;
    long_burn();
}

static NOINLINE void use_signal_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(SIDE_STACK_SIZE), .ss_size = SIDE_STACK_SIZE}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_side_stack, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
}

static void use_coroutine(void)
{
    static char stack[SIDE_STACK_SIZE];
    ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inside.uc_link = &outside;
    makecontext(&inside, long_burn, 0);
    swapcontext(&outside, &inside);
}

static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    long_burn();
}

static void block_signals_later(void)
{
    long_burn();
    block_signals();
}

static NOINLINE void masked(void)
{
    sigset_t all, old;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &old);
    burn(5);
    sigprocmask(SIG_SETMASK, &old, NULL);
}

static void block_signals_half_the_time(void)
{
    for (int round = 0; round < 100; round++) {
        masked();
        burn(5);
    }
}

static void count_signal(int signal_number)
{
    (void)signal_number;
    signal_count++;
}

static void own_signals(void)
{
    enum { COUNT = 400 };
    signal(SIGURG, count_signal);
    for (int i = 0; i < COUNT; i++) {
        burn(1);
        raise(SIGURG);
    }
    exit(signal_count == COUNT ? 42 : 1);
}

static void until(const char *file)
{
    for (int tenths = 0; access(file, F_OK) != 0 && tenths < 600; tenths++)
        burn(100);
}

static void until_shallow(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    until("shallow");
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (strcmp(scene, "alternate") == 0)
        alternate();
    else if (strcmp(scene, "wait") == 0)
        wait_at_once();
    else if (strcmp(scene, "huge") == 0)
        huge_frame();
    else if (strcmp(scene, "hollow") == 0)
        hollow_frame();
    else if (strcmp(scene, "briefly-vast") == 0)
        briefly_vast(), long_burn();
    else if (strcmp(scene, "signal-stack") == 0)
        use_signal_stack();
    else if (strcmp(scene, "coroutine") == 0)
        use_coroutine();
    else if (strcmp(scene, "blocked") == 0)
        descend(DEPTH, block_signals);
    else if (strcmp(scene, "blocked-later") == 0)
        descend(DEPTH, block_signals_later);
    else if (strcmp(scene, "blocked-often") == 0)
        descend(DEPTH, block_signals_half_the_time);
    else if (strcmp(scene, "own-signals") == 0)
        descend(DEPTH, own_signals);
    else if (strcmp(scene, "steady") == 0)
        descend(DEPTH, until_shallow), until("enough"), puts("done");
    else
        descend(argc > 2 ? atoi(argv[2]) : DEPTH, long_burn);
    return 0;
}
