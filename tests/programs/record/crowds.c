/* crowds SCENE TASKS STEPS: many tasks, each of that many steps of arithmetic. Prints the sum of
 * their results, and exits with 3. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"

enum { FAILED = 255, TASKS_PER_SECOND = 10, LARGE_DEPTH = 400 };

static char *self, *steps;
static atomic_long sum;
static pthread_barrier_t all_alive;

static void require(int condition, const char *what)
{
    if (!condition) {
        perror(what);
        exit(FAILED);
    }
}

static NOINLINE int compute(long task)
{
    uint32_t value = 2 * task + 1;
    for (long left = atol(steps); left; left--) {
        value *= 1664525;
        __asm__ volatile("" : "+r"(value));
    }
    return value >> 25;
}

static NOINLINE int descend(long task, int depth)
{
    volatile char frame[256] = "";
    return (depth ? descend(task, depth - 1) : compute(task)) + frame[0];
}

static void *run_thread(void *task)
{
    pthread_barrier_wait(&all_alive);
    sum += compute((long)task);
    return NULL;
}

static void in_threads(long first, long count)
{
    pthread_t threads[count];
    pthread_barrier_init(&all_alive, NULL, count);
    for (long i = 0; i < count; i++)
        require(!pthread_create(&threads[i], NULL, run_thread, (void *)(first + i)), "thread");
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&all_alive);
}

static void in_process(long task, int executes)
{
    char number[32];
    snprintf(number, sizeof number, "%ld", task);
    pid_t child = fork();
    if (child == 0 && executes)
        require(execl(self, self, "one", number, steps, (char *)NULL) == 0, "exec");
    if (child == 0)
        _exit(compute(task));
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status), "child");
    sum += WEXITSTATUS(status);
}

static void with_library(long task)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    require(library != NULL, "dlopen");
    sum += compute(task);
    dlclose(library);
}

static void in_some_way(long task)
{
    if (task % 5 == 0)
        in_threads(task, 1);
    else if (task % 5 <= 2)
        in_process(task, task % 5 == 2);
    else if (task % 5 == 3)
        with_library(task);
    else
        sum += descend(task, rand() % 100); /* stacks that seldom recur */
}

/* At a steady pace, and now and then with a second of large stacks. */
static void vary(long count)
{
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long task = 0; task < count; task++) {
        if (task / TASKS_PER_SECOND % 10 == 9)
            sum += descend(task, LARGE_DEPTH);
        else
            in_some_way(task);
        due.tv_nsec += 1000000000 / TASKS_PER_SECOND;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        require(!clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL), "sleep");
    }
}

/* As fast as it can. Every other five tasks have large stacks. */
static void mix(long count)
{
    for (long task = 0; task < count; task++) {
        if (task / 5 % 2 == 0)
            in_some_way(task);
        else
            sum += descend(task, LARGE_DEPTH);
        require(!usleep(1), "sleep");
    }
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage");
    self = argv[0];
    steps = argv[3];
    long count = atol(argv[2]);
    if (strcmp(argv[1], "one") == 0)
        return compute(count);
    if (strcmp(argv[1], "threads") == 0)
        in_threads(0, count);
    else if (strcmp(argv[1], "varied") == 0)
        vary(count);
    else if (strcmp(argv[1], "mixed") == 0)
        mix(count);
    else
        for (long task = 0; task < count; task++)
            in_process(task, task % 2);
    printf("%ld\n", (long)sum);
    return 3;
}
