/* Waits in each way for HOLD_NS or more, and prints the function and how long the call took. With
 * an argument, checks instead that the functions keep their promises. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

#define STEP static __attribute__((noinline, noclone))

enum { HOLD_NS = 20000000, SECOND = 1000000000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static mtx_t c11_mutex;
static cnd_t c11_condition;
static atomic_bool is_held;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static void await_main_asleep(void)
{
    for (char text[512] = ""; !strstr(text, ") S "); usleep(200)) {
        int fd = open("/proc/self/stat", O_RDONLY);
        assert(read(fd, text, sizeof text - 1) > 0);
        close(fd);
    }
}

enum thing { MUTEX, RWLOCK, SEMAPHORE, CONDITION, C11_MUTEX, C11_CONDITION };

static void *hold(void *argument)
{
    enum thing thing = (long)argument;
    thing == MUTEX       ? pthread_mutex_lock(&mutex)
    : thing == RWLOCK    ? pthread_rwlock_wrlock(&rwlock)
    : thing == C11_MUTEX ? mtx_lock(&c11_mutex)
                         : 0;
    is_held = true;
    await_main_asleep();
    nanosleep(&(struct timespec){0, HOLD_NS}, NULL);
    thing == MUTEX       ? pthread_mutex_unlock(&mutex)
    : thing == RWLOCK    ? pthread_rwlock_unlock(&rwlock)
    : thing == SEMAPHORE ? sem_post(&semaphore)
    : thing == CONDITION ? pthread_cond_signal(&condition)
    : thing == C11_MUTEX ? mtx_unlock(&c11_mutex)
                         : cnd_signal(&c11_condition);
    return NULL;
}

#define CONTEND(thing, function, ...)                                                              \
    do {                                                                                           \
        pthread_t holder;                                                                          \
        is_held = false;                                                                           \
        pthread_create(&holder, NULL, hold, (void *)(thing));                                      \
        while (!is_held)                                                                           \
            sched_yield();                                                                         \
        long start_ns = now_ns();                                                                  \
        assert(function(__VA_ARGS__) == 0);                                                        \
        printf(#function " %ld\n", now_ns() - start_ns);                                           \
        pthread_join(holder, NULL);                                                                \
    } while (0)

STEP void contend(void)
{
    const struct timespec *far = &(struct timespec){time(NULL) + 1000};
    CONTEND(MUTEX, pthread_mutex_lock, &mutex);
    CONTEND(CONDITION, pthread_cond_wait, &condition, &mutex);
    CONTEND(CONDITION, pthread_cond_timedwait, &condition, &mutex, far);
    CONTEND(CONDITION, pthread_cond_clockwait, &condition, &mutex, CLOCK_REALTIME, far);
    pthread_mutex_unlock(&mutex);
    CONTEND(MUTEX, pthread_mutex_timedlock, &mutex, far);
    pthread_mutex_unlock(&mutex);
    CONTEND(RWLOCK, pthread_rwlock_rdlock, &rwlock);
    pthread_rwlock_unlock(&rwlock);
    CONTEND(RWLOCK, pthread_rwlock_clockwrlock, &rwlock, CLOCK_REALTIME, far);
    pthread_rwlock_unlock(&rwlock);
    CONTEND(SEMAPHORE, sem_wait, &semaphore);
    CONTEND(SEMAPHORE, sem_timedwait, &semaphore, far);
    CONTEND(C11_MUTEX, mtx_lock, &c11_mutex);
    // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions): only one signal is ever sent
    CONTEND(C11_CONDITION, cnd_wait, &c11_condition, &c11_mutex);
}

STEP void never_wait(void)
{
    for (int i = 0; i < 1000; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
        pthread_rwlock_rdlock(&rwlock);
        pthread_rwlock_unlock(&rwlock);
        sem_post(&semaphore);
        sem_wait(&semaphore);
    }
}

static void *lock_and_end(void *lock)
{
    pthread_mutex_lock(lock);
    return NULL;
}

static void check_errors(void)
{
    pthread_mutex_t checking = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, robust;
    errno = EDOM;
    assert(pthread_mutex_lock(&checking) == 0);
    assert(pthread_mutex_lock(&checking) == EDEADLK);
    assert(errno == EDOM);
    assert(pthread_rwlock_timedrdlock(&rwlock, &(struct timespec){0, -1}) == EINVAL);
    assert(sem_timedwait(&semaphore, &(struct timespec){0}) == -1 && errno == ETIMEDOUT);

    pthread_t thread;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_create(&thread, NULL, lock_and_end, &robust);
    pthread_join(thread, NULL);
    assert(pthread_mutex_lock(&robust) == EOWNERDEAD);
    pthread_mutex_unlock(&robust);
    assert(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
    assert(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
}

static void unlock(void *lock)
{
    assert(pthread_mutex_unlock(lock) == 0);
}

static void *wait_for_ever(void *way)
{
    int ends[2];
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    if (strcmp(way, "condition") == 0)
        pthread_cond_wait(&condition, &mutex);
    else if (strcmp(way, "semaphore") == 0)
        sem_wait(&semaphore);
    else if (pipe(ends) == 0)
        (void)!read(ends[0], ends, 1);
    pthread_cleanup_pop(0);
    return NULL;
}

static void check_cancellation(char *way)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_ever, way);
    usleep(5000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    assert(result == PTHREAD_CANCELED && pthread_mutex_trylock(&mutex) == 0);
    unlock(&mutex);
}

static void *spin(void *unused)
{
    while (!is_held)
        continue;
    return unused;
}

static void ignore(int number)
{
    (void)number;
}

/* Only the program's own signal may end a wait early. */
static void check_interruptions(void)
{
    pthread_t spinner;
    pthread_create(&spinner, NULL, spin, NULL);
    for (int i = 0; i < 50; i++) {
        long end_ns = now_ns() + 2000000;
        struct timespec end = {end_ns / SECOND, end_ns % SECOND};
        assert(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &end) == -1 && errno == ETIMEDOUT);
        assert(now_ns() >= end_ns);
    }
    is_held = true;
    pthread_join(spinner, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    ualarm(5000, 5000);
    assert(sem_wait(&semaphore) == -1 && errno == EINTR);
    ualarm(0, 0);
}

/* The first version of a condition is one word, and must not be taken for the second. */
static void check_old_condition(void)
{
#ifdef __x86_64__
    int old_timedwait(void *, pthread_mutex_t *, const struct timespec *);
    __asm__(".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
    void *words[8] = {0};
    pthread_mutex_lock(&mutex);
    assert(old_timedwait(words, &mutex, &(struct timespec){0}) == ETIMEDOUT);
    assert(words[0] && memcmp(words + 1, (void *[7]){0}, 7 * sizeof *words) == 0);
#endif
}

int main(int argc, char **argv)
{
    (void)argv;
    sem_init(&semaphore, 0, 0);
    mtx_init(&c11_mutex, mtx_plain);
    cnd_init(&c11_condition);
    if (argc == 1) {
        never_wait();
        contend();
        return 0;
    }
    check_errors();
    check_cancellation("condition");
    check_cancellation("semaphore");
    check_cancellation("read");
    check_interruptions();
    check_old_condition();
}
