/* Takes and releases a lock that nobody else wants, and prints the least time for both, in ns.
 * With an argument, the process has a second thread. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 50, PAIRS = 100000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    double least = 1e18;
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_ns();
        for (int i = 0; i < PAIRS; i++) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
        double took = cpu_ns() - start;
        least = took < least ? took : least;
    }
    printf("%f\n", least / PAIRS);
}
