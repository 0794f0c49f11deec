/* Hangs: two threads take two locks in opposite orders. An alarm ends it after a minute. */
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t checking = PTHREAD_MUTEX_INITIALIZER, savings = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static void transfer(pthread_mutex_t *from, pthread_mutex_t *to)
{
    pthread_mutex_lock(from);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(to);
    pthread_mutex_unlock(to);
    pthread_mutex_unlock(from);
}

static void *save(void *unused)
{
    transfer(&checking, &savings);
    return unused;
}

int main(void)
{
    alarm(60);
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_t thread;
    if (pthread_create(&thread, NULL, save, NULL) != 0)
        return 1;
    transfer(&savings, &checking);
    return pthread_join(thread, NULL);
}
