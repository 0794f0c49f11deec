/* Threads that never reach an exit hook. With an argument, they are in a child. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t started;

static void *stays(void *unused)
{
    pthread_barrier_wait(&started);
    pause();
    return unused;
}

static void *quits(void *unused)
{
    usleep(50000);
    pthread_exit(unused);
}

static void lingers(void)
{
    usleep(50000);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1 && fork())
        return wait(NULL) < 0;
    pthread_t thread;
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&thread, NULL, stays, NULL);
    pthread_barrier_wait(&started);
    pthread_create(&thread, NULL, quits, NULL);
    pthread_join(thread, NULL);
    lingers();
    exit(0);
}
