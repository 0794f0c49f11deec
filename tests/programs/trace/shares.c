/* Spends known amounts of CPU time in known contexts. With an argument, it spends it on hooks. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"

/* MAIN_ONLY keeps exit hooks out of all but main. */
#ifdef MAIN_ONLY
#define TRACED NOINLINE __attribute__((no_instrument_function))
#else
#define TRACED NOINLINE
#endif

static TRACED void light(void)
{
    burn(40);
}

static TRACED void heavy(void)
{
    burn(120);
}

static TRACED int compare(const void *left, const void *right)
{
    burn(40);
    return left != right;
}

static TRACED void sort(void)
{
    static char pair[2];
    qsort(pair, sizeof pair, 1, compare);
}

static TRACED void on_signal(int number)
{
    (void)number;
    burn(40);
}

static TRACED void *worker(void *unused)
{
    burn(80);
    return unused;
}

static TRACED void split(void)
{
    if (fork()) {
        wait(NULL);
        return;
    }
    burn(80);
    _exit(0);
}

static TRACED void empty(void)
{
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        for (int i = 0; i < 10000000; i++)
            empty();
        return 0;
    }
    static void (*volatile const steps[])(void) = {light, heavy, sort, split};
    for (volatile size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        steps[i]();
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    return pthread_join(thread, NULL);
}
