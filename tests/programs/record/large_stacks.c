/* large_stacks SCENE: stacks that the kernel's copy cannot hold. Exits with 1 if it is disturbed.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "../burn.h"
#include "../slowness.h"

enum { DEPTH = 5000, SIDE_STACK_SIZE = 1 << 16, DEEP_STACK_SIZE = 2 << 20 };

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

static void five_milliseconds(void)
{
    burn(5);
}

static NOINLINE void cheap_to_copy(void)
{
    descend(DEPTH / 5, five_milliseconds);
}

static NOINLINE void dear_to_copy(void)
{
    descend(2 * DEPTH, five_milliseconds);
}

static void take_unequal_turns(void)
{
    for (int round = 0; round < 300; round++) {
        cheap_to_copy();
        dear_to_copy();
    }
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
static NOINLINE void vast_frame(long milliseconds)
{
    volatile char untouched[80 << 20];
    untouched[0] = 0;
    burn(milliseconds);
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

static ucontext_t coroutines[3];
static size_t running;

static void take_turns(void)
{
    for (int round = 0; round < 300 * SLOWNESS; round++) {
        descend(DEPTH, short_burn);
        size_t self = running;
        running = !self;
        swapcontext(&coroutines[self], &coroutines[!self]);
    }
}

/* Both stacks lie in one mapping. */
static void use_deep_coroutines(void)
{
    static char stacks[2][DEEP_STACK_SIZE];
    for (int i = 0; i < 2; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        coroutines[i].uc_link = &coroutines[2];
        makecontext(&coroutines[i], take_turns, 0);
    }
    swapcontext(&coroutines[2], &coroutines[0]);
}

static void brief_burn(void)
{
    burn(10 * SLOWNESS);
}

static void *in_thread(void *work)
{
    descend(DEPTH, (void (*)(void))work);
    return NULL;
}

static void run_thread(const pthread_attr_t *attr, void (*work)(void))
{
    pthread_t thread;
    if (pthread_create(&thread, attr, in_thread, (void *)work) != 0)
        exit(1);
    pthread_join(thread, NULL);
}

static void use_brief_threads(void)
{
    for (int i = 0; i < 60; i++)
        run_thread(NULL, brief_burn);
}

/* A read of shared memory brings its page into being. */
static void use_stack_below_shared_memory(void)
{
    int access = PROT_READ | PROT_WRITE;
    char *stack = mmap(NULL, 2 * DEEP_STACK_SIZE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *shared = mmap(stack + DEEP_STACK_SIZE, DEEP_STACK_SIZE, access,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstack(&attr, stack, DEEP_STACK_SIZE);
    descend(DEPTH, brief_burn);
    run_thread(&attr, long_burn);
    unsigned char is_there;
    exit(mincore(shared, 1, &is_there) != 0 || is_there & 1);
}

static void read_zeros(void)
{
    static char bytes[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    for (long end = burn_clock_us() + 500000 * SLOWNESS; burn_clock_us() < end;)
        if (read(fd, bytes, sizeof bytes) != sizeof bytes)
            exit(1);
}

/* These calls lock the address space, for a reader too. */
static void map_and_unmap(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    for (long end = burn_clock_us() + 500000 * SLOWNESS; burn_clock_us() < end;)
        munmap(mmap(NULL, 1 << 18, PROT_READ | PROT_WRITE, flags, -1, 0), 1 << 18);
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
    burn(200);
    close(creat("warm", 0666));
    until("shallow");
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (strcmp(scene, "alternate") == 0)
        alternate();
    else if (strcmp(scene, "unequal") == 0)
        take_unequal_turns();
    else if (strcmp(scene, "huge") == 0)
        huge_frame();
    else if (strcmp(scene, "hollow") == 0)
        hollow_frame();
    else if (strcmp(scene, "vast") == 0)
        vast_frame(600);
    else if (strcmp(scene, "briefly-vast") == 0)
        vast_frame(12), long_burn();
    else if (strcmp(scene, "signal-stack") == 0)
        use_signal_stack();
    else if (strcmp(scene, "coroutine") == 0)
        use_coroutine();
    else if (strcmp(scene, "deep-coroutines") == 0)
        use_deep_coroutines();
    else if (strcmp(scene, "threads") == 0)
        use_brief_threads();
    else if (strcmp(scene, "neighbour") == 0)
        use_stack_below_shared_memory();
    else if (strcmp(scene, "reading") == 0)
        descend(DEPTH, read_zeros);
    else if (strcmp(scene, "mapping") == 0)
        descend(DEPTH, map_and_unmap);
    else if (strcmp(scene, "own-signals") == 0)
        descend(DEPTH, own_signals);
    else if (strcmp(scene, "steady") == 0)
        descend(DEPTH, until_shallow), until("enough"), puts("done");
    else
        descend(argc > 2 ? atoi(argv[2]) : DEPTH, long_burn);
    return 0;
}
