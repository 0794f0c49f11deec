/* Processes that use known amounts of CPU time. All modes first wait for the end of their input. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"

#define WORK(name, milliseconds)                                                                   \
    static NOINLINE __attribute__((no_icf)) void name(void)                                        \
    {                                                                                              \
        burn(milliseconds);                                                                        \
    }

WORK(first_work, 100)
WORK(child_work, 200)
WORK(grandchild_work, 300)
WORK(resident_work, 400)
WORK(outsider_work, 300)

static void await_start(void)
{
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
}

static void reap(void)
{
    while (wait(NULL) > 0)
        continue;
}

/* Three generations, which exist before any of them works. */
static int generations(char **argv)
{
    int generation = 0;
    while (generation < 2 && fork() == 0)
        generation++;
    if (generation == 2) {
        memset(argv[1], 0, strlen(argv[1]));
        strncpy(argv[0], "family: grandchild", strlen(argv[0]));
        puts("ready");
        fflush(stdout);
    }
    await_start();
    (generation == 0 ? first_work : generation == 1 ? child_work : grandchild_work)();
    reap();
    return 0;
}

/* Takes 32 MB, works, and writes a title. It ends with the status that it is given. */
static int job(char **argv)
{
    enum { SIZE = 32 << 20 };
    int status = atoi(argv[2]);
    volatile char *memory = malloc(SIZE);
    for (size_t at = 0; at < SIZE; at += 4096)
        memory[at] = 1;
    burn(status * 20L);
    memset(argv[1], 0, strlen(argv[1]));
    memset(argv[2], 0, strlen(argv[2]));
    strncpy(argv[0], "family: resting", strlen(argv[0]));
    burn(50);
    return status;
}

/* Works, and then runs the command that it is given. */
static int succeed(char **argv)
{
    child_work();
    return execv(argv[2], argv + 2);
}

/* Each generation works and leaves the rest to its child, as a daemon does that forks anew. Most
 * are gone at once. */
static int relay(void)
{
    first_work();
    for (int generation = 1; generation <= 50; generation++) {
        if (fork() != 0)
            return 0;
        if (generation == 25)
            child_work();
    }
    grandchild_work();
    return 0;
}

/* Half a period of sampling on average. It varies, so as not to keep step with the samples. */
static NOINLINE void brief_work(int turn)
{
    for (long end_us = burn_clock_us() + turn * 619 % 1000; burn_clock_us() < end_us;)
        for (int i = 0; i < 1000; i++)
            burn_sink = i;
}

static NOINLINE void under_large_frame(void)
{
    volatile char frame[200 << 10];
    for (size_t at = 0; at < sizeof frame; at += 4096)
        frame[at] = 1;
    burn(300);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "generations") == 0)
        return generations(argv);
    await_start();
    if (strcmp(mode, "job") == 0)
        return job(argv);
    if (strcmp(mode, "succeed") == 0)
        return succeed(argv);
    if (strcmp(mode, "relay") == 0)
        return relay();
    if (strcmp(mode, "resident") == 0)
        resident_work();
    if (strcmp(mode, "outsider") == 0)
        outsider_work();
    if (strcmp(mode, "large") == 0)
        under_large_frame();
    for (int i = 0; i < 400 && strcmp(mode, "brief") == 0; i++) {
        if (fork() == 0) {
            burn_sink = burn_clock_us(); /* page faults and lazy binding are no part of the work */
            brief_work(i);
            _exit(0);
        }
        reap();
    }
    /* A thread of the kernel's takes each of these apart. */
    for (int i = 0; i < 50 && strcmp(mode, "networks") == 0; i++)
        if (unshare(CLONE_NEWNET) != 0 || usleep(20000) != 0)
            return 1;
    return 0;
}
