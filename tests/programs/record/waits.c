/* waits MODE: sleeps and burns from known stacks. For each function that it times, it prints the
 * name and the nanoseconds that passed in it. It fails if a call is interrupted or returns early.
 */
#include <alloca.h>
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

#define TIMED(function)                                                                            \
    do {                                                                                           \
        long start = now_ns();                                                                     \
        function();                                                                                \
        printf("%s %ld\n", #function, now_ns() - start);                                           \
    } while (0)

#define LASTING(microseconds, call)                                                                \
    do {                                                                                           \
        long start = now_ns();                                                                     \
        if ((call) != 0 || now_ns() - start < (microseconds)*1000L)                                \
            err(1, "%s was cut short", #call);                                                     \
    } while (0)

static NOINLINE void nap(void)
{
    LASTING(300000, usleep(300000));
}

static NOINLINE void watch(void)
{
    int fd = epoll_create(1);
    LASTING(700000, epoll_wait(fd, &(struct epoll_event){0}, 1, 700));
    close(fd);
}

static NOINLINE void compute(void)
{
    burn(400);
}

static void *watcher(void *unused)
{
    TIMED(watch);
    return unused;
}

static NOINLINE void mixed(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, watcher, NULL);
    TIMED(nap);
    TIMED(compute);
    pthread_join(thread, NULL);
}

static NOINLINE void blink(void)
{
    LASTING(150, usleep(150));
}

static NOINLINE void doze(void)
{
    LASTING(600, ppoll(NULL, 0, &(struct timespec){0, 600000}, NULL));
}

static void brief(void)
{
    for (int round = 0; round < 2000; round++) {
        TIMED(blink);
        TIMED(doze);
    }
}

static NOINLINE void descend(int depth, void (*innermost)(void))
{
    volatile char room[100] = {0};
    if (depth)
        descend(depth - 1, innermost);
    else
        innermost();
    burn_sink = (unsigned char)room[0];
}

static void deep(void)
{
    descend(2000, mixed);
}

static NOINLINE void sized_at_run_time(void)
{
    volatile char *room = alloca(100 + burn_sink % 64);
    room[0] = 0;
    LASTING(300000, poll(NULL, 0, 300));
}

static void *rival(void *unused)
{
    TIMED(compute);
    return unused;
}

static void crowded(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t thread;
    pthread_create(&thread, NULL, rival, NULL);
    rival(NULL);
    pthread_join(thread, NULL);
}

static NOINLINE void halt(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(raise(SIGSTOP));
    waitpid(child, NULL, WUNTRACED);
    nap();
    kill(child, SIGCONT);
    waitpid(child, NULL, 0);
}

static NOINLINE void draw_lots(void)
{
    static char lots[1 << 20];
    for (long end = burn_clock_us() + 300000; burn_clock_us() < end;)
        if (getrandom(lots, sizeof lots, 0) != sizeof lots)
            err(1, "getrandom was cut short");
}

static void kernel(void)
{
    TIMED(nap);
    TIMED(draw_lots);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"mixed", mixed},     {"brief", brief}, {"deep", deep},
                 {"crowded", crowded}, {"halt", halt},   {"alloca", sized_at_run_time},
                 {"kernel", kernel}};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (argc > 1 && strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
}
